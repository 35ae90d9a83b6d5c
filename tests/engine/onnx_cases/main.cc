// Runs a folder of ONNX's own test cases. Each must give its expected values on every instruction
// set, or be refused for a reason that docs/operators.md states. With a third argument
// they run on an OpenCL device instead.
// Usage: onnx_cases FOLDER LEAST_TO_PASS [opencl]

#include <algorithm>
#include <cmath>
#include <iostream>

#include <absl/strings/match.h>

#include "engine/device/session.h"
#include "engine/onnx/file.h"
#include "engine/onnx/import.h"
#include "engine/onnx/tensor_proto.h"
#include "engine/runtime/network.h"
#include "engine/runtime/operators.h"

namespace spotter::test {
namespace {

namespace fs = std::filesystem;

bool IsStatedLimit(const absl::Status& status) {
  constexpr absl::string_view kReasons[] = {"the operator is not supported",
                                            "element type ",
                                            "must be a tensor",
                                            "its data is ",
                                            "1 or 2 spatial axes",
                                            "training mode is not",
                                            "it needs opset 7",
                                            "is ambiguous",
                                            "attribute \"broadcast\"",
                                            "attribute \"sparse_value\""};
  return absl::IsUnimplemented(status) &&
         std::ranges::any_of(kReasons, [&](absl::string_view reason) {
           return absl::StrContains(status.message(), reason);
         });
}

absl::StatusOr<std::vector<HostTensor>> ReadTensors(const fs::path& folder, const char* stem) {
  std::vector<HostTensor> tensors;
  while (true) {
    const fs::path path = folder / "test_data_set_0" / absl::StrCat(stem, tensors.size(), ".pb");
    if (!fs::exists(path)) return tensors;
    SPOTTER_ASSIGN_OR_RETURN(const std::string bytes, ReadOnnxFile(path));
    SPOTTER_ASSIGN_OR_RETURN(HostTensor tensor, ParseTensor(bytes));
    tensors.push_back(std::move(tensor));
  }
}

// The expected values of these were themselves printed to four digits, or computed with a pi of
// 3.1415, or summed in float.
bool HasRoughValues(const std::string& name) {
  return name.contains("window_") || name == "test_gridsample_bicubic" ||
         name == "test_nllloss_NCd1d2d3d4d5_mean_weight_expanded";
}

// Debian 13's copies let int8 wrap around, and align the corners of an unrounded size. ONNX has
// corrected both since, and the newest cases are run too.
bool IsOutdated(const fs::path& folder) {
  const std::string name = folder.filename();
  return folder.string().contains("libonnx-testdata") &&
         ((name.starts_with("test_qlinearmatmul_") && name.contains("_int8_")) ||
          (name.starts_with("test_resize_downsample_scales_") && name.ends_with("_align_corners")));
}

// Floats must be within ONNX's own bounds. If `precise`, they must also be within 1e-5.
bool IsClose(DataType type, double got, double wanted, bool precise) {
  if (got == wanted || (std::isnan(got) && std::isnan(wanted))) return true;
  const double error = std::abs(got - wanted);
  return IsFloat(type) && std::isfinite(error) && error <= 1e-7 + 1e-3 * std::abs(wanted) &&
         (!precise || error <= 1e-5 * std::max(std::abs(wanted), 1.0));
}

absl::Status Compare(const HostTensor& got, const HostTensor& expected, bool rough) {
  if (got.desc() != expected.desc()) {
    return Invalid("got ", ToString(got.type()), ToString(got.shape()), ", expected ",
                   ToString(expected.type()), ToString(expected.shape()));
  }
  const HostTensor values = got.As(DataType::kF64);
  const HostTensor wanted = expected.As(DataType::kF64);
  for (int64_t i = 0; i < got.size(); ++i) {
    if (!IsClose(got.type(), values.data<double>()[i], wanted.data<double>()[i],
                 !rough && got.type() != DataType::kF16))
      return Invalid("element ", i, " is ", values.data<double>()[i], ", expected ",
                     wanted.data<double>()[i]);
  }
  return absl::OkStatus();
}

// The cases pass weights and shapes as inputs. With `bake` they are constants, as in real models.
absl::Status RunCase(const fs::path& folder, cpu::Isa isa, bool bake, device::Session* session) {
  SPOTTER_ASSIGN_OR_RETURN(const std::string bytes, ReadOnnxFile(folder / "model.onnx"));
  SPOTTER_ASSIGN_OR_RETURN(Graph graph, ImportOnnx(bytes, CheckOperator));
  SPOTTER_ASSIGN_OR_RETURN(std::vector<HostTensor> inputs, ReadTensors(folder, "input_"));
  for (; bake && graph.inputs.size() > 1; graph.inputs.pop_back(), inputs.pop_back()) {
    const HostTensor& input = inputs.back();
    graph.values[graph.inputs.back().value].constant = std::make_shared<HostTensor>(
        input.As(input.type() == DataType::kF16 ? DataType::kF32 : input.type()));
  }
  SPOTTER_ASSIGN_OR_RETURN(const auto network,
                           Network::Compile(std::move(graph), isa, Precision::kExact, {},
                                            session != nullptr ? Target::kDevice : Target::kCpu));
  cpu::Context context;
  SPOTTER_ASSIGN_OR_RETURN(
      const std::vector<HostTensor> got,
      session != nullptr ? session->RunOnce(*network, inputs) : network->Run(inputs, context));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<HostTensor> expected, ReadTensors(folder, "output_"));
  if (got.size() != expected.size()) return Invalid("got ", got.size(), " outputs");
  for (size_t i = 0; i < got.size(); ++i)
    SPOTTER_RETURN_IF_ERROR(
        Within(absl::StrCat("output ", i),
               Compare(got[i], expected[i], HasRoughValues(folder.filename()))));
  return absl::OkStatus();
}

absl::Status RunEveryWay(const fs::path& folder, device::Session* session) {
  for (const cpu::Isa isa : cpu::SupportedIsas()) {
    if (session != nullptr && isa != cpu::BestIsa()) continue;
    for (const bool bake : {false, true}) {
      SPOTTER_RETURN_IF_ERROR(Within(absl::StrCat(ToString(isa), bake ? ", baked" : ""),
                                     RunCase(folder, isa, bake, session)));
    }
  }
  return absl::OkStatus();
}

bool RunFolder(const fs::path& root, int least_to_pass, bool on_device) {
  std::optional<device::Session> session;
  if (on_device) session.emplace(opencl::Device::Open().value());
  int passed = 0;
  int refused = 0;
  int failed = 0;
  for (const fs::path& folder : fs::directory_iterator(root)) {
    // Its expected values were rounded to fp16 after each node, which docs/operators.md notes.
    if (folder.filename() == "test_attention_4d_causal_fp16_expanded") continue;
    if (IsOutdated(folder)) continue;
    const absl::Status status = RunEveryWay(folder, session ? &*session : nullptr);
    ++(status.ok() ? passed : IsStatedLimit(status) ? refused : failed);
    if (!status.ok() && !IsStatedLimit(status))
      std::cout << folder.filename().string() << ": " << status.message() << '\n';
  }
  std::cout << passed << " passed, " << refused << " refused, " << failed << " failed\n";
  return failed == 0 && passed >= least_to_pass;
}

}  // namespace
}  // namespace spotter::test

int main(int argc, char** argv) {
  return argc >= 3 && spotter::test::RunFolder(argv[1], std::stoi(argv[2]), argc > 3) ? 0 : 1;
}
