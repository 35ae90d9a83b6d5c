// Convolution of each channel with its own filter, with vectors across the channels.

#include "kernels/cpu/simd/depthwise.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/convolution/filter.h"

namespace spotter::cpu {
namespace {

// Sums made before each epilogue: they should stay in L1 beside the input rows.
constexpr int64_t kRunFloats = 1024;

class DepthwiseFilter : public Filter {
 public:
  DepthwiseFilter(const ConvolutionDesc& desc, const float* weights, const void* bias, Isa isa)
      : Filter(desc, bias, isa), pitch_(RoundUp(desc.groups, simd::kMaxLanes)) {
    const int64_t taps = desc.weights.height() * desc.weights.width();
    auto* packed = weights_.Reserve<float>(taps * pitch_);
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t c = 0; c < pitch_; ++c)
        *packed++ = c < desc.groups ? weights[c * taps + tap] : 0;
    }
  }

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    const simd::Epilogue epilogue = EpilogueFor(desc, buffers);
    const simd::DepthwiseFn sum = simd::SelectDepthwise(isa(), desc.input.type);
    const Extent size = desc.output.extent();
    const int64_t picture_size = desc.input.height() * desc.input.width() * desc.input.pitch();
    const bool direct = epilogue.direct && desc.input.type == DataType::kBF16;
    const int64_t run_pixels =
        direct ? size.width : RoundUp(CeilDiv(kRunFloats, pitch_), simd::kStripPixels);
    const auto convolve_rows = [&](int64_t begin, int64_t end, Buffer& scratch) {
      auto* sums = scratch.Reserve<float>(run_pixels * pitch_);
      int64_t places[RoundUp(kRunFloats / simd::kMaxLanes, simd::kStripPixels)];
      for (int64_t row = begin; row < end; ++row) {
        const std::byte* picture = static_cast<const std::byte*>(buffers.input) +
                                   row / size.height * picture_size * SizeOf(desc.input.type);
        for (int64_t x = 0; x < size.width; x += run_pixels) {
          const int64_t pixels = std::min(run_pixels, size.width - x);
          sum(desc, {picture, weights_.data<float>(), sums, pitch_, row % size.height, x, pixels,
                     direct ? &epilogue : nullptr, row * size.width + x});
          if (direct) continue;
          std::iota(places, places + pixels, row * size.width + x);
          epilogue.Finish({sums, pitch_, std::span(places, pixels), 0, desc.groups});
        }
      }
    };
    context.ParallelRanges(desc.output.batch() * size.height,
                           size.width * pitch_ * desc.weights.width(), convolve_rows);
  }

 private:
  int64_t pitch_;
  Buffer weights_;
};

}  // namespace

std::shared_ptr<const Filter> PackDepthwise(const ConvolutionDesc& desc, const float* weights,
                                            const void* bias, Isa isa) {
  return std::make_shared<DepthwiseFilter>(desc, weights, bias, isa);
}

}  // namespace spotter::cpu
