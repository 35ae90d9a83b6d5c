#include "tests/engine/detect/fake_model.h"

#include <algorithm>

#include <onnx/onnx_pb.h>

#include "engine/device/accelerator.h"
#include "tests/support/test_data.h"
#include "tests/support/test_device.h"

namespace spotter::test {
namespace {

using onnx::TensorProto;

class GraphWriter {
 public:
  explicit GraphWriter(onnx::GraphProto& graph) : graph_(graph) {}

  void AddInput(const FakeInput& input) {
    static const std::map<DataType, int> types = {{DataType::kF32, TensorProto::FLOAT},
                                                  {DataType::kF16, TensorProto::FLOAT16},
                                                  {DataType::kU8, TensorProto::UINT8},
                                                  {DataType::kS64, TensorProto::INT64}};
    onnx::ValueInfoProto& info = *graph_.add_input();
    info.set_name(input.name);
    auto& tensor = *info.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(types.at(input.type));
    for (const int64_t extent : input.shape) {
      auto& dim = *tensor.mutable_shape()->add_dim();
      if (extent >= 0) dim.set_dim_value(extent);
    }
  }

  void AddOutput(const FakeOutput& output) {
    std::string value = Constant(output.shape, output.values);
    if (!output.tail.empty()) value = Add("Mul", {value, OneThrough(output.tail)});
    if (output.only_if_darker != 0) value = FirstRowIfDarker(value, output.only_if_darker);
    if (output.quantization_step != 0) {
      const std::string scale = Constant({}, {output.quantization_step});
      value = Add("DequantizeLinear", {Add("QuantizeLinear", {value, scale}), scale});
    }
    const int type = output.integers ? TensorProto::INT64 : TensorProto::FLOAT;
    Cast(value, type);
    last().set_output(0, output.name);
    onnx::ValueInfoProto& info = *graph_.add_output();
    info.set_name(output.name);
    info.mutable_type()->mutable_tensor_type()->set_elem_type(type);
  }

 private:
  onnx::NodeProto& last() { return *graph_.mutable_node()->rbegin(); }
  std::string NewName() { return absl::StrCat("v", names_++); }

  std::string Constant(const Shape& shape, const std::vector<float>& values) {
    TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(NewName());
    tensor.set_data_type(TensorProto::FLOAT);
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    tensor.mutable_float_data()->Add(values.begin(), values.end());
    return tensor.name();
  }

  std::string Add(const std::string& op, const std::vector<std::string>& inputs) {
    onnx::NodeProto& node = *graph_.add_node();
    node.set_op_type(op);
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    node.add_output(NewName());
    return node.output(0);
  }

  void SetOnLast(const char* name, int value) {
    onnx::AttributeProto& attribute = *last().add_attribute();
    attribute.set_name(name);
    attribute.set_type(onnx::AttributeProto::INT);
    attribute.set_i(value);
  }

  std::string Cast(const std::string& value, int type) {
    std::string result = Add("Cast", {value});
    SetOnLast("to", type);
    return result;
  }

  std::string Integer(float value) { return Cast(Constant({1}, {value}), TensorProto::INT64); }

  std::string Brightest() {
    return Add("ReduceMax", {Cast(graph_.input(0).name(), TensorProto::FLOAT)});
  }

  // A 1 that comes from the picture, so that the nodes are not folded away.
  std::string OneThrough(const std::string& op) {
    const std::string zero = Add("Sub", {Brightest(), Brightest()});
    std::string one = op == "Exp" ? Add(op, {zero}) : Add("Add", {zero, Constant({}, {1})});
    if (op == "TopK" || op == "Mod") {
      const std::string rank = NewName();
      one = Add("TopK", {one, Integer(1)});
      last().add_output(rank);
      if (op == "Mod")
        one = Add("Add", {one, Cast(Add(op, {rank, Integer(3)}), TensorProto::FLOAT)});
    }
    if (op == "MatMul") one = Add(op, {one, one});
    if (op == "GridSample") one = Add(op, {one, Constant({1, 1, 1, 2}, {0, 0})});
    return Add("Squeeze", {one});
  }

  std::string FirstRowIfDarker(const std::string& rows, float level) {
    const std::string is_dark = Add("Less", {Brightest(), Constant({}, {level})});
    const std::string indices = Add("NonZero", {Add("Reshape", {is_dark, Integer(1)})});
    std::string chosen = Add("Gather", {rows, Add("Squeeze", {indices, Integer(0)})});
    SetOnLast("axis", 1);
    return chosen;
  }

  onnx::GraphProto& graph_;
  int names_ = 0;
};

}  // namespace

FakeOutput& FakeOutput::Row(int64_t row, const std::vector<float>& row_values) {
  std::ranges::copy(row_values, values.begin() + row * shape.back());
  return *this;
}

FakeOutput& FakeOutput::Column(int64_t column, const std::vector<float>& column_values) {
  for (size_t i = 0; i < column_values.size(); ++i)
    values.at(i * values.size() / shape[1] + column) = column_values[i];
  return *this;
}

FakeOutput& FakeOutput::Through(std::string op) {
  tail = std::move(op);
  return *this;
}

const DeviceChoice& TestedDevice() {
  static const auto& choice =
      *new DeviceChoice(Must(DeviceChoice::Named(TestsDevice() ? "opencl" : "cpu", {})));
  return choice;
}

std::string FakeModel::File() const {
  onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(16);
  GraphWriter writer(*model.mutable_graph());
  for (const FakeInput& input : inputs) writer.AddInput(input);
  for (const FakeOutput& output : outputs) writer.AddOutput(output);
  for (const auto& [key, value] : metadata) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model.SerializeAsString();
}

absl::StatusOr<std::unique_ptr<Detector>> FakeModel::Load(const std::string& description) const {
  const TemporaryFolder folder;
  const std::filesystem::path config = description.empty() ? "" : folder.path() / "fake.yaml";
  if (!config.empty()) WriteBytes(config, description);
  return Detector::Load(
      {.model = "fake.onnx", .model_bytes = File(), .config = config, .device = TestedDevice()});
}

std::vector<float> Found(const Detector& detector, int64_t height, const DetectOptions& options) {
  const std::vector<uint8_t> pixels(128 * height, 100);
  Detector::Workspace workspace;
  const RawPicture picture = {PixelFormat::kGray, 128, height, pixels};
  const auto fallbacks = [] {
    return TestsDevice() ? TestedDevice().accelerator->counts().fallbacks : 0;
  };
  const int64_t before = fallbacks();
  std::vector<float> values;
  for (const auto& [box, score, id, landmarks] :
       Must(detector.Detect(picture, options, workspace)).detections) {
    values.insert(values.end(),
                  {box.x_min, box.y_min, box.x_max, box.y_max, score, static_cast<float>(id)});
    for (const Landmark& landmark : landmarks) {
      values.insert(values.end(), {landmark.x, landmark.y});
      if (landmark.score) values.push_back(*landmark.score);
    }
  }
  EXPECT_EQ(fallbacks(), before) << "the frame was finished on the CPU";
  return values;
}

}  // namespace spotter::test
