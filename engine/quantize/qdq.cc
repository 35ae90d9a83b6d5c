#include "engine/quantize/qdq.h"

#include <algorithm>
#include <cmath>

#include "engine/quantize/coding.h"
#include "engine/quantize/graph_editor.h"

namespace spotter::quantize {
namespace {

constexpr float kMostWeight = 127;
// Leaves half of an int32 to the sum of products.
constexpr float kMostBias = 1 << 30;
// For a filter that is all zeros.
constexpr float kLeastFilterScale = 1e-12f;

struct Filters {
  std::vector<int8_t> weights;
  std::vector<float> scales;
  std::vector<int32_t> bias;
  std::vector<float> bias_scales;
};

Filters RoundFilters(const Layer& layer, float input_scale, const std::vector<float>& input_means) {
  const size_t depth = layer.weights.size() / layer.bias.size();
  const size_t taps = depth / input_means.size();
  Filters filters;
  for (size_t f = 0; f < layer.bias.size(); ++f) {
    const std::span weights = std::span(layer.weights).subspan(f * depth, depth);
    double bias = layer.bias[f];
    float scale = std::max(std::abs(layer.bias[f]) / input_scale / kMostBias, kLeastFilterScale);
    for (const float weight : weights) scale = std::max(scale, std::abs(weight) / kMostWeight);
    for (size_t i = 0; i < depth; ++i) {
      const float code = std::nearbyint(weights[i] / scale);
      filters.weights.push_back(static_cast<int8_t>(code));
      // Inputs are not centred on zero, so rounded weights shift the output. The bias undoes that.
      bias -= (code * scale - weights[i]) * input_means[i / taps];
    }
    filters.scales.push_back(scale);
    filters.bias_scales.push_back(scale * input_scale);
    filters.bias.push_back(static_cast<int32_t>(std::llround(bias / filters.bias_scales.back())));
  }
  return filters;
}

template <typename T>
HostTensor TensorOf(DataType type, Shape shape, const std::vector<T>& values) {
  HostTensor tensor(type, std::move(shape));
  std::ranges::copy(values, tensor.data<T>());
  return tensor;
}

class Writer {
 public:
  Writer(onnx::GraphProto& graph, const Calibration& calibration)
      : editor_(graph), calibration_(calibration) {}

  void Write(const Coding& coding, std::span<const Layer* const> layers) {
    std::map<int, const Layer*> layer_at;
    for (const Layer* layer : layers) layer_at[layer->node] = layer;
    for (int index = 0; index < editor_.old_nodes().size(); ++index) {
      onnx::NodeProto& node = editor_.old_nodes()[index];
      for (int i = 0; i < node.input_size(); ++i) {
        if (coding.readers.contains({index, i})) node.set_input(i, Rounded(node.input(i)));
      }
      if (layer_at.contains(index)) RoundLayer(*layer_at[index], node);
      editor_.Append(std::move(node));
    }
  }

 private:
  // The name of `tensor` after a trip through its codes.
  const std::string& Rounded(const std::string& tensor) {
    std::string& rounded = rounded_[tensor];
    if (!rounded.empty()) return rounded;
    const Quantization codes = calibration_.codes.at(tensor);
    const std::string scale =
        editor_.AddConstant(tensor + "_scale", HostTensor::Scalar(DataType::kF32, codes.scale));
    const std::string zero =
        editor_.AddConstant(tensor + "_zero_point", HostTensor::Scalar(DataType::kU8, codes.zero));
    const std::string quantized = editor_.NewName(tensor + "_quantized");
    rounded = editor_.NewName(tensor + "_dequantized");
    editor_.Append("QuantizeLinear", {tensor, scale, zero}, quantized);
    editor_.Append("DequantizeLinear", {quantized, scale, zero}, rounded);
    return rounded;
  }

  std::string AddPerFilter(const std::string& name, const HostTensor& codes,
                           const std::vector<float>& scales) {
    std::string output = editor_.NewName(name);
    const std::vector inputs = {
        editor_.AddConstant(name + "_quantized", codes),
        editor_.AddConstant(name + "_scale", HostTensor::Of(scales)),
        editor_.AddConstant(name + "_zero_point", HostTensor(codes.type(), {codes.shape()[0]}))};
    SetAttribute(editor_.Append("DequantizeLinear", inputs, output), "axis", int64_t{0});
    return output;
  }

  void RoundLayer(const Layer& layer, onnx::NodeProto& conv) {
    const Filters filters = RoundFilters(layer, calibration_.codes.at(layer.input).scale,
                                         calibration_.channel_means.at(layer.input));
    conv.mutable_input()->DeleteSubrange(1, conv.input_size() - 1);
    conv.add_input(AddPerFilter(layer.name + "_weight",
                                TensorOf(DataType::kS8, layer.shape, filters.weights),
                                filters.scales));
    conv.add_input(AddPerFilter(layer.name + "_bias",
                                TensorOf(DataType::kS32, {layer.shape[0]}, filters.bias),
                                filters.bias_scales));
    if (!layer.normalization) return;
    // With no output left, the normalization is unused.
    onnx::NodeProto& normalization = editor_.old_nodes()[*layer.normalization];
    conv.set_output(0, normalization.output(0));
    normalization.clear_output();
  }

  GraphEditor editor_;
  const Calibration& calibration_;
  std::map<std::string, std::string> rounded_;
};

}  // namespace

std::string WriteQdq(onnx::ModelProto model, std::span<const Layer* const> layers,
                     const Calibration& calibration) {
  onnx::GraphProto& graph = *model.mutable_graph();
  const Coding coding = PlanCoding(graph, layers);
  Writer(graph, calibration).Write(coding, layers);
  RemoveUnused(graph);
  return model.SerializeAsString();
}

}  // namespace spotter::quantize
