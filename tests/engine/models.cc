#include "tests/engine/models.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_join.h>
#include <onnx/defs/parser.h>

#include "engine/device/session.h"
#include "engine/onnx/import.h"
#include "engine/runtime/operators.h"
#include "tests/support/status.h"
#include "tests/support/test_device.h"

namespace spotter::test {

namespace {

Target TestedTarget() { return TestsDevice() ? Target::kDevice : Target::kCpu; }

// Rounding to BF16 between a dozen layers leaves a few percent of noise. A misplaced value is
// worse.
bool IsRoughly(const HostTensor& got, const HostTensor& expected) {
  const std::vector<float> values = got.Floats();
  const std::vector<float> wanted = expected.Floats();
  double noise = 0;
  double signal = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    noise += std::pow(values.at(i) - wanted[i], 2);
    signal += std::pow(wanted[i], 2);
  }
  return got.desc() == expected.desc() && noise <= 0.05 * 0.05 * signal;
}

}  // namespace

std::string OnnxFile(const std::string& graph, int opset) {
  const std::string text =
      absl::StrCat("<ir_version: 8, opset_import: [\"\" : ", opset, "]> test ", graph);
  onnx::ModelProto model;
  if (const auto parsed = onnx::OnnxParser::Parse(model, text.c_str()); !parsed.IsOK()) {
    throw std::runtime_error(parsed.ErrorMessage());
  }
  Random random(1);
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (!input.name().starts_with("w")) continue;
    onnx::TensorProto& weights = *model.mutable_graph()->add_initializer();
    weights.set_name(input.name());
    weights.set_data_type(onnx::TensorProto::FLOAT);
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      weights.add_dims(dim.dim_value());
    }
    const Shape shape(std::from_range, weights.dims());
    for (const float value : RandomTensor(shape, random).Floats()) {
      weights.add_float_data(value / 2);
    }
  }
  return model.SerializeAsString();
}

absl::StatusOr<std::unique_ptr<Network>> Compile(const std::string& graph, int opset,
                                                 cpu::Isa isa) {
  return Network::FromOnnx(OnnxFile(graph, opset), isa, Precision::kExact, TestedTarget());
}

HostTensor RandomTensor(const Shape& shape, Random& random) {
  HostTensor tensor(DataType::kF32, shape);
  std::generate_n(tensor.data<float>(), tensor.size(),
                  [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  return tensor;
}

std::vector<HostTensor> RunOn(const Network& network, const std::vector<HostTensor>& inputs) {
  if (network.graph().for_device) {
    // A new device would build its programs again.
    static device::Session& session = *new device::Session(Must(opencl::Device::Open()));
    std::vector<HostTensor> copies = inputs;
    return Must(session.RunOnce(network, copies));
  }
  cpu::ThreadPool pool(3);
  cpu::Context context(&pool);
  return Must(network.Run(inputs, context));
}

testing::AssertionResult Near(const HostTensor& got, const HostTensor& expected, double tolerance) {
  if (got.desc() != expected.desc()) {
    return testing::AssertionFailure()
           << "got " << ToString(got.type()) << ToString(got.shape()) << ", expected "
           << ToString(expected.type()) << ToString(expected.shape());
  }
  const std::vector<float> values = got.Floats();
  const std::vector<float> wanted = expected.Floats();
  for (size_t i = 0; i < values.size(); ++i) {
    const bool same = values[i] == wanted[i] || (std::isnan(values[i]) && std::isnan(wanted[i]));
    if (same || std::abs(values[i] - wanted[i]) < tolerance * std::max(std::abs(wanted[i]), 1.0f)) {
      continue;
    }
    return testing::AssertionFailure()
           << "element " << i << " is " << values[i] << ", expected " << wanted[i];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult EqualsItsNodes(const std::string& graph) {
  // With its inputs made constant, the whole graph is folded before any pass sees it.
  Graph folded = Must(ImportOnnx(OnnxFile(graph), CheckOperator));
  Random random(2);
  std::vector<HostTensor> inputs;
  for (const GraphInput& input : std::exchange(folded.inputs, {})) {
    inputs.push_back(RandomTensor(input.shape, random));
    folded.values[input.value].constant = std::make_shared<HostTensor>(inputs.back());
  }
  const auto expected = RunOn(*Must(Network::Compile(std::move(folded), cpu::BestIsa())), {});
  const auto got = RunOn(*Must(Compile(graph)), inputs);
  const auto rough = RunOn(
      *Must(Network::FromOnnx(OnnxFile(graph), cpu::BestIsa(), Precision::kFast, TestedTarget())),
      inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (auto result = Near(got.at(i), expected[i], 1e-4); !result) {
      return result << ", in output " << i << " of " << graph;
    }
    if (!IsRoughly(rough.at(i), expected[i]))
      return testing::AssertionFailure() << "BF16 is far off in output " << i << " of " << graph;
  }
  return testing::AssertionSuccess();
}

std::string Optimized(const std::string& graph) {
  EXPECT_TRUE(EqualsItsNodes(graph));
  return absl::StrJoin(Must(Compile(graph))->graph().nodes, " ",
                       [](std::string* out, const Node& node) { *out += node.op; });
}

}  // namespace spotter::test
