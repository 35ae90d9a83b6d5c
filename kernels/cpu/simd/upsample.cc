#include "kernels/cpu/simd/upsample.h"

#include <cstdint>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/upsample.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

void RepeatPixels(const UpsampleDesc& desc, const float* input, float* output, int64_t begin,
                  int64_t end) {
  const int64_t width = desc.input.width();
  const int64_t channels = desc.input.channels();
  const int64_t in_pitch = desc.input.pitch();
  const int64_t out_pitch = desc.output.pitch();
  const int64_t copies = desc.factor.width;
  const int64_t row_size = width * copies * out_pitch;
  // Without gaps, a pixel's last vector may run on into the next, which then overwrites it.
  const bool dense = in_pitch == channels && out_pitch == channels && input != output;
  const int64_t whole = RoundUp(channels, kLanes);
  const int64_t spilling = dense ? width - CeilDiv(whole - channels, channels) : 0;
  for (int64_t row = begin; row < end; ++row) {
    float* to = output + row * row_size;
    if (out_pitch == channels && row > begin && row % desc.factor.height != 0) {
      std::memcpy(to, to - row_size, row_size * sizeof(float));
      continue;
    }
    const float* from = input + row / desc.factor.height * width * in_pitch;
    for (int64_t x = 0; x < width; ++x, from += in_pitch) {
      // Backwards, so that what a last vector spills is overwritten.
      const int64_t count = x < spilling ? whole : channels;
      for (int64_t c = whole - kLanes; c >= 0; c -= kLanes) {
        const Floats values = Load(from + c, count - c);
        for (int64_t copy = 0; copy < copies; ++copy)
          Store(values, to + copy * out_pitch + c, count - c);
      }
      to += copies * out_pitch;
    }
  }
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

UpsampleFn SelectUpsample(Isa isa) { return SPOTTER_FOR_ISA(isa, RepeatPixels); }

}  // namespace spotter::cpu::simd
#endif
