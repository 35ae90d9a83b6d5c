#include "kernels/opencl/convolution.h"

#include <numeric>
#include <ranges>

#include "kernels/reference/operators.h"
#include "tests/kernels/opencl/on_device.h"
#include "tests/support/convolution_cases.h"
#include "tests/support/generators.h"

namespace spotter::test {
namespace {

using enum DataType;
using enum Layout;

class OpenClConvolution : public OpenCl {
 protected:
  opencl::Filter FilterOf(const ConvolutionDesc& desc, const ConvolutionCase& data) const {
    return Must(opencl::Filter::Upload(device(), desc, data.weights.data(), data.bias.data()));
  }

  TestTensor Result(const opencl::Convolution& convolution, const ConvolutionCase& data) const {
    const DeviceTensor output = Upload(TestTensor(data.expected.desc()));
    Must(convolution.Run(Upload(data.input), output, Upload(data.residual)));
    return output.Download();
  }

  testing::AssertionResult Check(const ConvolutionDesc& desc) {
    const ConvolutionCase data(desc, random());
    return data.Accepts(
        Result(Must(opencl::Convolution::Create(desc, FilterOf(desc, data))), data));
  }

  // Empty for one that a GPU lacks the registers for.
  std::optional<opencl::Convolution> WithTile(const ConvolutionDesc& desc,
                                              const ConvolutionCase& data,
                                              const opencl::ConvolutionTile& tile) const {
    auto convolution = opencl::Convolution::Create(desc, FilterOf(desc, data), tile);
    if (device().info().is_gpu && absl::IsUnimplemented(convolution.status())) return std::nullopt;
    return Must(std::move(convolution));
  }

  Random& random() { return random_; }

 private:
  Random random_{1};
};

// These also run under Oclgrind.
using OpenClSmallConvolution = OpenClConvolution;

ConvolutionDesc DrawConvolution(DataType type, Layout layout, int64_t groups) {
  const int64_t channels = groups > 1 ? *rc::gen::element(1, 1, 2, 5) : Draw(1, 9);
  const int64_t filters = groups > 1 ? *rc::gen::element(1, 1, 3, 4) : Draw(1, 40);
  const Extent kernel = DrawExtent(1, 3);
  const Window window = {DrawExtent(1, 3), DrawExtent(1, 3), DrawExtent(0, 3), DrawExtent(0, 3)};
  const Extent span = SpanOf(kernel, window.dilation);
  ConvolutionDesc desc = ConvolutionOf(
      {"",
       {Draw(1, 2), groups * channels, span.height + Draw(0, 6), span.width + Draw(0, 6)},
       {groups * filters, channels, kernel.height, kernel.width},
       window},
      type, layout);
  if (Draw(0, 3) == 0) desc.bias = {};
  desc.activation = DrawActivation();
  desc.residual_order =
      *rc::gen::element(Residual::kNone, Residual::kBeforeActivation, Residual::kAfterActivation);
  if (desc.residual_order != Residual::kNone) desc.residual = desc.output;
  for (TensorDesc* tensor : {&desc.input, &desc.output, &desc.residual}) DrawPixelStride(*tensor);
  return desc;
}

TEST_F(OpenClConvolution, PassesTheMatrix) {
  for (const ConvolutionShape& shape : DilatedConvolutionShapes()) {
    for (const DataType type : {kF32, kF16}) {
      for (const Layout layout : {kNchw, kNhwc}) {
        EXPECT_TRUE(Check(ConvolutionOf(shape, type, layout))) << shape.name;
      }
    }
  }
}

TEST_F(OpenClSmallConvolution, IsRightWithEveryTile) {
  const auto with = [](int64_t channels) {
    const Window window = {.dilation = {2, 1}, .pad_before = {2, 1}};
    return ConvolutionOf({"", {2, channels, 3, 3}, {19, channels, 2, 2}, window}, kF32, kNhwc);
  };
  for (const opencl::ConvolutionTile& tile : opencl::TilesFor(device().info(), with(1))) {
    // One step of the tile, and a part of another.
    const ConvolutionDesc desc = with(tile.depth / 4 + 3);
    const ConvolutionCase data(desc, random());
    const auto convolution = WithTile(desc, data, tile);
    if (!convolution) continue;
    EXPECT_TRUE(data.Accepts(Result(*convolution, data)))
        << tile.rows << " rows by " << tile.filters << " in " << tile.slices << " slices";
  }
}

TEST_F(OpenClConvolution, EqualsReferenceWithAnyTile) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    random().seed(seed);
    const ConvolutionDesc desc = DrawConvolution(kF32, *rc::gen::element(kNchw, kNhwc), 1);
    const ConvolutionCase data(desc, random());
    const auto tiles = opencl::TilesFor(device().info(), desc);
    if (const auto convolution = WithTile(desc, data, tiles[Draw(0, std::ssize(tiles) - 1)]))
      SPOTTER_RC_EXPECT(data.Accepts(Result(*convolution, data)));
  }));
}

TEST_F(OpenClSmallConvolution, EqualsReferenceInAnyGroups) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    random().seed(seed);
    SPOTTER_RC_EXPECT(Check(DrawConvolution(*rc::gen::element(kF32, kF16),
                                            *rc::gen::element(kNchw, kNhwc), Draw(1, 9))));
  }));
}

TEST_F(OpenClSmallConvolution, ComputesOnCodes) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    random().seed(seed);
    ConvolutionDesc desc = DrawConvolution(kQAsymm8, kNhwc, Draw(1, 2));
    desc.rounding = Rounding::kOnceToEven;
    // F32 makes no error with powers of two, and an odd multiple of the sums' step gives no ties.
    desc.input.quantization = desc.residual.quantization = {0x1p-6f, 70};
    desc.output.quantization = {511 * 0x1p-13f, 100};
    desc.activation = *rc::gen::element(Activation(), Activation::Relu());
    for (int64_t k = 0; k < desc.output.channels(); ++k)
      desc.filter_quantization.push_back(
          {k % 2 == 0 ? 0x1p-7f : 0x1p-6f, 60 + static_cast<int>(k)});
    if (Draw(0, 1) == 1) {
      desc.output_table.resize(256);
      std::ranges::iota(std::views::reverse(desc.output_table), 0);
    }
    SPOTTER_RC_EXPECT(Check(desc));
  }));
}

TEST_F(OpenClConvolution, RoundsWeightsOfAnySizeToHalves) {
  ConvolutionDesc desc = ConvolutionOf({"", {1, 1, 1, 1}, {3, 1, 1, 1}}, kF32, kNhwc);
  desc.bias = {};
  desc.may_round_operands = true;
  ConvolutionCase data(desc, random());
  int64_t index = 0;
  for (const double weight : {1e-12, 0.3, 1e9}) data.weights.Set(index++, weight);
  reference::Convolution(desc, data.input.data(), data.weights.data(), nullptr,
                         data.expected.data());
  const TestTensor output =
      Result(Must(opencl::Convolution::Create(desc, FilterOf(desc, data))), data);
  EXPECT_TRUE(Matches(output, data.expected, {.rel = 0x1p-11}));
}

TEST_F(OpenClSmallConvolution, AddsToItsOutput) {
  ConvolutionDesc desc = ConvolutionOf({"", {1, 3, 5, 5}, {6, 3, 1, 1}}, kF32, kNhwc);
  desc.residual_order = Residual::kBeforeActivation;
  desc.residual = desc.output;
  const ConvolutionCase data(desc, random());
  const DeviceTensor sum = Upload(data.residual);
  Must(Must(opencl::Convolution::Create(desc, FilterOf(desc, data)))
           .Run(Upload(data.input), sum, sum));
  EXPECT_TRUE(data.Accepts(sum.Download()));
}

TEST_F(OpenClSmallConvolution, TakesTheLargestWindows) {
  constexpr Extent kFar = {kMaxElements, kMaxElements};
  EXPECT_TRUE(Check(
      ConvolutionOf({"", {1, 3, 4, 4}, {5, 3, 2, 2}, {kFar, kFar, kFar, kFar}}, kF32, kNhwc)));
}

TEST_F(OpenClConvolution, RefusesWhatItCannotCompute) {
  const auto of = [](DataType type, int64_t filters) {
    return ConvolutionOf({"", {1, 2, 5, 5}, {filters, 2, 3, 3}}, type, kNhwc);
  };
  const ConvolutionDesc desc = of(kF32, 4);
  const opencl::Filter filter = FilterOf(desc, ConvolutionCase(desc, random()));
  EXPECT_TRUE(Refused(opencl::Convolution::Create(of(kQAsymm8, 4), filter), "kOnceToEven"));
  EXPECT_TRUE(Refused(opencl::Convolution::Create(of(kF32, 8), filter), "it was not made for"));
  EXPECT_TRUE(Refused(opencl::Convolution::Create(desc, filter, {12, 3}), "tile"));

  const auto convolution = Must(opencl::Convolution::Create(desc, filter));
  const opencl::Buffer room = Must(opencl::Buffer::Allocate(device(), 4096));
  const opencl::Buffer other = Must(opencl::Buffer::Allocate(device(), 4096));
  EXPECT_TRUE(Refused(convolution.Run({}, room), "input: the buffer is missing"));
  EXPECT_TRUE(Refused(convolution.Run(room, Must(other.Slice(0, 4))), "output: the buffer has 4"));
  EXPECT_TRUE(Refused(convolution.Run(room, room), "input: the buffer overlaps"));
  EXPECT_TRUE(Refused(convolution.Run(room, other, room), "residual: there is a buffer"));
  EXPECT_TRUE(Refused(convolution.Run(Must(room.Batch(2, 1024)), other), "2 frames"));
}

}  // namespace
}  // namespace spotter::test
