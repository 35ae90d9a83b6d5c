#include "tests/support/convolution_cases.h"

#include "kernels/reference/operators.h"
#include "tests/support/status.h"

namespace spotter::test {

std::vector<ConvolutionShape> DilatedConvolutionShapes() {
  const auto window = [](Extent stride, Extent pad, Extent dilation) {
    return Window{.stride = stride, .dilation = dilation, .pad_before = pad, .pad_after = pad};
  };
  return {{"S1", {1, 5, 27, 23}, {21, 5, 3, 3}, window({1, 2}, {0, 0}, {2, 2})},
          {"S2", {1, 7, 27, 33}, {16, 7, 5, 5}, window({2, 3}, {0, 1}, {2, 1})},
          {"S3", {1, 2, 31, 17}, {19, 2, 5, 5}, window({2, 1}, {1, 1}, {1, 2})},
          {"S4", {1, 5, 27, 23}, {21, 5, 1, 3}, window({1, 2}, {0, 0}, {1, 3})},
          {"S5", {1, 2, 31, 17}, {19, 2, 3, 5}, window({2, 1}, {1, 1}, {2, 2})},
          {"L1", {1, 96, 27, 27}, {256, 96, 5, 5}, window({1, 1}, {2, 2}, {4, 4})},
          {"L2", {1, 256, 13, 13}, {384, 256, 3, 3}, window({1, 1}, {1, 1}, {3, 2})},
          {"L3", {1, 384, 13, 13}, {384, 384, 3, 3}, window({1, 1}, {1, 1}, {2, 3})},
          {"L4", {1, 384, 13, 13}, {256, 384, 3, 3}, window({1, 1}, {1, 1}, {4, 4})},
          {"L5", {1, 3, 224, 224}, {64, 3, 7, 7}, window({2, 2}, {3, 3}, {1, 2})}};
}

ConvolutionDesc ConvolutionOf(const ConvolutionShape& shape, DataType type, Layout layout) {
  const auto picture = [&](const Shape& extents) {
    return TensorDesc{
        .type = type, .shape = extents, .layout = layout, .quantization = {2.0f / 255, 10}};
  };
  ConvolutionDesc desc = {.input = picture(shape.input),
                          .weights = picture(shape.weights),
                          .bias = {IsQuantized(type) ? DataType::kS32 : type, {shape.weights[0]}},
                          .window = shape.window,
                          .groups = shape.input[1] / shape.weights[1]};
  const Extent extent = Must(OutputExtent(desc.window, desc.weights.extent(), desc.input.extent()));
  desc.output = picture({shape.input[0], shape.weights[0], extent.height, extent.width});
  return desc;
}

ConvolutionCase::ConvolutionCase(const ConvolutionDesc& desc, Random& random, int largest_code)
    : input(desc.input),
      weights(desc.weights),
      bias(desc.bias),
      residual(desc.residual),
      expected(desc.output) {
  for (TestTensor* tensor : {&input, &weights, &residual}) {
    const bool quantized = IsQuantized(tensor->desc().type);
    tensor->FillUniform(random, quantized ? 0 : -1, quantized ? largest_code : 1);
  }
  const int largest_bias = desc.bias.type == DataType::kS32 ? 100 : 1;
  bias.FillUniform(random, -largest_bias, largest_bias);
  reference::Convolution(desc, input.data(), weights.data(), bias.data(), expected.data(),
                         residual.data());
}

testing::AssertionResult ConvolutionCase::Accepts(const TestTensor& output) const {
  switch (expected.desc().type) {
    case DataType::kF32:
      return Matches(output, expected, {.abs = 0.001});
    case DataType::kF16:  // Sums are kept in F32, so only the last rounding may differ.
      return Matches(output, expected, {.mixed = 0.002});
    default:
      return Matches(output, expected);
  }
}

}  // namespace spotter::test
