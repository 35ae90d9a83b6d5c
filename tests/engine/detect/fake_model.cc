#include "tests/engine/detect/fake_model.h"

#include <algorithm>

#include <onnx/onnx_pb.h>

#include "tests/support/test_data.h"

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

  std::string Cast(const std::string& value, int type) {
    std::string result = Add("Cast", {value});
    onnx::AttributeProto& to = *last().add_attribute();
    to.set_name("to");
    to.set_type(onnx::AttributeProto::INT);
    to.set_i(type);
    return result;
  }

  // A 1 that comes from the picture, so that the nodes are not folded away.
  std::string OneThrough(const std::string& op) {
    const std::string highest =
        Add("ReduceMax", {Cast(graph_.input(0).name(), TensorProto::FLOAT)});
    const std::string zero = Add("Sub", {highest, highest});
    const std::string one =
        Add(op == "Exp" ? "Exp" : "Add",
            op == "Exp" ? std::vector{zero} : std::vector{zero, Constant({}, {1})});
    std::string value = one;
    if (op == "TopK") {
      value = Add(op, {one, Cast(Constant({1}, {1}), TensorProto::INT64)});
      last().add_output(NewName());
    }
    if (op == "MatMul") value = Add(op, {one, one});
    if (op == "GridSample") value = Add(op, {one, Constant({1, 1, 1, 2}, {0, 0})});
    return Add("Squeeze", {value});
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
  return Detector::Load({.model = "fake.onnx", .model_bytes = File(), .config = config});
}

std::vector<float> Found(const Detector& detector, int64_t height, const DetectOptions& options) {
  const std::vector<uint8_t> pixels(128 * height, 100);
  Detector::Workspace workspace;
  const RawPicture picture = {PixelFormat::kGray, 128, height, pixels};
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
  return values;
}

}  // namespace spotter::test
