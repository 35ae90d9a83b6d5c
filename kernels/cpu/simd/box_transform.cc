#include "kernels/cpu/simd/box_transform.h"

#include <algorithm>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/box_transform.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

// Floats in a block: whole quadruples and whole vectors on every target.
constexpr int64_t kBlock = 256;

// Each lane makes one corner coordinate. Lanes 0 and 1 of a quadruple find the far corner and the
// size delta two lanes up; lanes 2 and 3 find the near corner and the shift two lanes down.
struct Block {
  float boxes[kBlock + 4] = {};
  float deltas[kBlock + 4] = {};

  static HWY_INLINE Floats Low(const float* padded, hn::Mask<FloatTag> far) {
    return hn::IfThenElse(far, Load(padded), Load(padded + 2));
  }
  static HWY_INLINE Floats High(const float* padded, hn::Mask<FloatTag> far) {
    return hn::IfThenElse(far, Load(padded + 2), Load(padded + 4));
  }
};

// Four values, repeated so that a vector can be loaded for any position in a quadruple.
class Cycle {
 public:
  Cycle(float a, float b, float c, float d) {
    const float values[] = {a, b, c, d};
    for (int64_t i = 0; i < kLanes + 3; ++i) lanes_[i] = values[i % 4];
  }
  HWY_INLINE Floats At(int64_t index) const { return Load(lanes_ + index % 4); }

 private:
  float lanes_[kLanes + 3];
};

template <typename T>
void Dequantize(const TensorDesc& tensor, const T* from, int64_t count, float* to) {
  const Quantization quantization = IsQuantized(tensor.type) ? tensor.quantization : Quantization{};
  ForEachVector(count, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
    const Floats centred = hn::Sub(Load(from + i, n), Splat(static_cast<float>(quantization.zero)));
    Store(hn::Mul(centred, Splat(quantization.scale)), to + i, n);
  });
}

template <typename Box, typename Delta>
void TransformAs(const BoxTransformDesc& desc, const void* boxes, const void* deltas, void* output,
                 int64_t begin, int64_t end) {
  const auto [wx, wy, ww, wh] = desc.weights;
  const float correction = desc.correct_transform_coords ? 1 : 0;
  const Cycle side(-0.5f, -0.5f, 0.5f, 0.5f);
  const Cycle offset(0, 0, correction, correction);
  const Cycle last(desc.last_x(), desc.last_y(), desc.last_x(), desc.last_y());
  const Cycle per_shift(1 / wx, 1 / wy, 1 / wx, 1 / wy);
  const Cycle per_growth(1 / ww, 1 / wh, 1 / ww, 1 / wh);
  const Floats per_scale = Splat(1 / desc.scale);
  const float code_size = IsQuantized(desc.boxes.type) ? desc.boxes.quantization.scale : 1;
  const Floats rescale = Splat((desc.apply_scale ? desc.scale : 1) / code_size);
  const int64_t row = 4 * desc.class_count();

  Block block;
  for (int64_t first = begin * row; first < end * row; first += kBlock) {
    const int64_t count = std::min(kBlock, end * row - first);
    const Box* corners = static_cast<const Box*>(boxes) + first;
    Box repeated[kBlock];
    if (row > 4) {
      const Box* box = static_cast<const Box*>(boxes) + first / row * 4;
      for (int64_t i = 0, column = first % row; i < count; i += 4, column += 4) {
        if (column == row) column = 0, box += 4;
        std::memcpy(repeated + i, box, 4 * sizeof(Box));
      }
      corners = repeated;
    }
    Dequantize(desc.boxes, corners, count, block.boxes + 2);
    Dequantize(desc.deltas, static_cast<const Delta*>(deltas) + first, count, block.deltas + 2);

    ForEachVector(count, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
      const auto far = hn::Gt(side.At(i), Splat(0));
      const Floats low = hn::Mul(Block::Low(block.boxes + i, far), per_scale);
      const Floats high = hn::Mul(Block::High(block.boxes + i, far), per_scale);
      const Floats size = hn::Add(hn::Sub(high, low), Splat(1));
      const Floats shift =
          hn::MulAdd(Block::Low(block.deltas + i, far), per_shift.At(i), Splat(0.5f));
      const Floats growth = hn::Mul(Block::High(block.deltas + i, far), per_growth.At(i));
      const Floats grown = Exp(Clamp(growth, Splat(-INFINITY), Splat(desc.max_log_growth)));
      const Floats corner = hn::MulAdd(size, hn::MulAdd(side.At(i), grown, shift), low);
      Floats result = hn::Mul(Clamp(hn::Sub(corner, offset.At(i)), Splat(0), last.At(i)), rescale);
      // Codes round ties away from zero.
      if constexpr (std::is_integral_v<Box>) result = hn::Floor(hn::Add(result, Splat(0.5f)));
      Store(result, static_cast<Box*>(output) + first + i, n);
    });
  }
}

void Transform(const BoxTransformDesc& desc, const void* boxes, const void* deltas, void* output,
               int64_t begin, int64_t end) {
  const BoxTransformFn typed = desc.boxes.type == DataType::kF32   ? TransformAs<float, float>
                               : desc.boxes.type == DataType::kF16 ? TransformAs<Half, Half>
                                                                   : TransformAs<uint16_t, uint8_t>;
  typed(desc, boxes, deltas, output, begin, end);
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

BoxTransformFn SelectBoxTransform(Isa isa) { return SPOTTER_FOR_ISA(isa, Transform); }

}  // namespace spotter::cpu::simd
#endif
