// libFuzzer's target for the loader. scripts/fuzz.sh runs it.

#include <random>

#include <google/protobuf/stubs/logging.h>
#include <onnx/onnx_pb.h>

#include "tests/engine/fuzz/exercise.h"

namespace spotter::test {
namespace {

// Most changes to bytes only break the protobuf. These keep it whole, and so reach the operators.
class Mutator {
 public:
  Mutator(onnx::GraphProto& graph, unsigned seed) : graph_(graph), random_(seed) {}

  void Mutate() {
    onnx::NodeProto& node = *graph_.mutable_node(Below(graph_.node_size()));
    switch (Below(7)) {
      case 0:
        return node.set_op_type(std::string(Any(SupportedOperators()).op));
      case 1:
        if (node.input_size() > 0 && Below(3) != 0)
          return node.set_input(Below(node.input_size()), Name());
        return node.add_input(Name());
      case 2:
        if (node.attribute_size() > 0)
          Change(*node.mutable_attribute(Below(node.attribute_size())));
        return;
      case 3:
        if (graph_.initializer_size() > 0)
          Change(*graph_.mutable_initializer(Below(graph_.initializer_size())));
        return;
      case 4:
        if (graph_.input_size() > 0) Change(*graph_.mutable_input(Below(graph_.input_size())));
        return;
      case 5:
        if (node.input_size() > 0) node.mutable_input()->RemoveLast();
        return;
      default:
        return Append(node);
    }
  }

 private:
  int Below(int64_t count) { return static_cast<int>(random_() % count); }
  template <typename List>
  typename List::value_type Any(const List& list) {
    return list[Below(list.size())];
  }

  int64_t Number() {
    constexpr std::array<int64_t, 8> kFar = {INT64_MAX, INT64_MIN, INT32_MAX, INT32_MIN,
                                             1 << 16,   1 << 30,   255,       int64_t{1} << 40};
    return Below(4) == 0 ? Any(kFar) : Below(12) - 3;
  }

  std::string Name() {
    const onnx::NodeProto& node = graph_.node(Below(graph_.node_size()));
    const auto& names = Below(2) == 0 ? node.input() : node.output();
    return names.empty() || Below(10) == 0 ? "" : Any(names);
  }

  void Change(google::protobuf::RepeatedField<int64_t>& numbers) {
    if (numbers.empty() || Below(8) == 0) return numbers.Add(Number());
    if (Below(8) == 0) return numbers.RemoveLast();
    numbers.Set(Below(numbers.size()), Number());
  }

  void Change(onnx::AttributeProto& attribute) {
    attribute.set_i(Number());
    attribute.set_f(static_cast<float>(Number()) / static_cast<float>(Number()));
    Change(*attribute.mutable_ints());
  }

  // It gets as many values as its new shape needs, if that is small.
  void Change(onnx::TensorProto& tensor) {
    if (Below(2) == 0) Change(*tensor.mutable_dims());
    const int64_t count =
        CheckedElementCount({tensor.dims().begin(), tensor.dims().end()}).value_or(0);
    const int type = tensor.data_type();
    if (count > 1000 || count == 0) return;
    if (type == onnx::TensorProto::INT64) {
      tensor.mutable_int64_data()->Resize(static_cast<int>(count), 1);
      tensor.set_int64_data(Below(count), Number());
    } else if (type == onnx::TensorProto::FLOAT) {
      tensor.mutable_float_data()->Resize(static_cast<int>(count), 1);
      tensor.set_float_data(Below(count),
                            static_cast<float>(Number()) / static_cast<float>(Number()));
    } else {
      tensor.mutable_int32_data()->Resize(static_cast<int>(count), 1);
    }
  }

  void Change(onnx::ValueInfoProto& input) {
    onnx::TypeProto::Tensor& tensor = *input.mutable_type()->mutable_tensor_type();
    auto& dims = *tensor.mutable_shape()->mutable_dim();
    if (Below(6) == 0) return tensor.set_elem_type(Below(12));
    if (dims.empty() || Below(6) == 0) return dims.Add()->set_dim_value(Below(4));
    if (Below(6) == 0) return dims.RemoveLast();
    dims[Below(dims.size())].set_dim_value(Below(6));
  }

  void Append(onnx::NodeProto copy) {
    if (copy.input_size() == 0 || graph_.output_size() == 0) return;
    copy.set_input(0, graph_.output(0).name());
    for (std::string& output : *copy.mutable_output()) output = std::to_string(random_());
    if (copy.output_size() > 0) graph_.mutable_output(0)->set_name(copy.output(0));
    *graph_.add_node() = std::move(copy);
  }

  onnx::GraphProto& graph_;
  std::minstd_rand random_;
};

}  // namespace
}  // namespace spotter::test

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  const google::protobuf::LogSilencer silencer;
  onnx::ModelProto model;
  if (seed % 3 == 0 || !model.ParseFromArray(data, static_cast<int>(size)) ||
      model.graph().node_size() == 0) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  spotter::test::Mutator(*model.mutable_graph(), seed).Mutate();
  return model.SerializeToArray(data, static_cast<int>(max_size)) ? model.ByteSizeLong() : size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const google::protobuf::LogSilencer silencer;
  spotter::test::LoadAndRun({reinterpret_cast<const char*>(data), size}).IgnoreError();
  return 0;
}
