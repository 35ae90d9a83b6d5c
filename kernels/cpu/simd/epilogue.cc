#include "kernels/cpu/simd/epilogue.h"

#include <algorithm>

#include "kernels/cpu/simd/gemm.h"
#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/epilogue.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/codes-inl.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int64_t kPieceChannels = 64;

// Finishes sums with one activation. It holds copies, since a vector store may alias anything.
template <typename Out, typename Activate>
class Finisher {
 public:
  HWY_INLINE Finisher(const Epilogue& epilogue, const Activate& activate)
      : activate_(activate),
        bias_(epilogue.bias),
        output_(static_cast<Out*>(epilogue.output)),
        output_pitch_(epilogue.output_pitch),
        residual_(static_cast<const Out*>(epilogue.residual)),
        residual_pitch_(epilogue.residual_pitch),
        order_(epilogue.residual_order) {}

  HWY_INLINE void operator()(const Sums sums) const {
    for (int64_t row = 0; row < sums.pixels.count; row += kRows) FinishRows(sums, row);
  }

 private:
  // SiLU is one long chain of dependent instructions. Several side by side keep the units busy.
  static constexpr int kRows = kTileRows;

  // Where the rows run out, the last is done several times over.
  HWY_INLINE void FinishRows(const Sums& sums, int64_t first_row) const {
    const float* from[kRows];
    int64_t pixels[kRows];
    Out* to[kRows];
    SPOTTER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const int64_t row = std::min(first_row + r, sums.pixels.count - 1);
      from[r] = static_cast<const float*>(sums.values) + row * sums.pitch;
      pixels[r] = sums.pixels[row];
      to[r] = output_ + pixels[r] * output_pitch_ + sums.first_channel;
    }
    ForEachVector(sums.channels, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
      Floats values[kRows];
      const auto add_residual = [&]() SPOTTER_LAMBDA {
        const Out* residual = residual_ + sums.first_channel + c;
        SPOTTER_UNROLL
        for (int r = 0; r < kRows; ++r)
          values[r] = hn::Add(values[r], Load(residual + pixels[r] * residual_pitch_, n));
      };
      const Floats bias = Load(bias_ + sums.first_channel + c);
      SPOTTER_UNROLL
      for (int r = 0; r < kRows; ++r) values[r] = hn::Add(Load(from[r] + c), bias);
      if (order_ == Residual::kBeforeActivation) add_residual();
      SPOTTER_UNROLL
      for (Floats& value : values) value = activate_(value);
      if (order_ == Residual::kAfterActivation) add_residual();
      SPOTTER_UNROLL
      for (int r = 0; r < kRows; ++r) Store(values[r], to[r] + c, n);
    });
  }

  const Activate& activate_;
  const float* bias_;
  Out* output_;
  int64_t output_pitch_;
  const Out* residual_;
  int64_t residual_pitch_;
  Residual order_;
};

// The residual is of the output's type.
template <typename Out>
HWY_NOINLINE void FinishAs(const Epilogue& epilogue, const Sums& sums) {
  WithActivation<Out>(epilogue.activation,
                      [&]<typename Activate>(const Activate& activate)
                          SPOTTER_LAMBDA { Finisher<Out, Activate>(epilogue, activate)(sums); });
}

// Passes rows of codes, which are padded as LookUpFn needs, through the table and into the output.
HWY_INLINE void DeliverCodes(const Epilogue& epilogue, uint8_t* codes, int64_t pitch,
                             const Sums& sums) {
  if (epilogue.look_up != nullptr)
    epilogue.look_up(epilogue.desc->output_table.data(), codes, sums.pixels.count * pitch);
  uint8_t* const output = static_cast<uint8_t*>(epilogue.output) + sums.first_channel;
  const int64_t output_pitch = epilogue.output_pitch;
  const int64_t channels = sums.channels;
  const Pixels pixels = sums.pixels;
  for (int64_t row = 0; row < pixels.count; ++row) {
    static_assert(kPieceChannels == 64);
    if (channels == kPieceChannels) {
      std::memcpy(output + pixels[row] * output_pitch, codes, kPieceChannels);
    } else {
      CopyFew<32>(codes, output + pixels[row] * output_pitch, channels);
    }
    codes += pitch;
  }
}

// Real values that start or end in another type. They pass through buffers in L1, a few at a time,
// so that the activations are compiled only once.
void FinishPiece(const Epilogue& epilogue, const Sums sums) {
  alignas(64) float values[kTileRows * kPieceChannels];
  alignas(64) float residuals[kTileRows * kPieceChannels];
  const ConvolutionDesc& desc = *epilogue.desc;
  const int64_t rows = sums.pixels.count;
  const int64_t first = sums.first_channel;

  Sums real = {sums.values, sums.pitch, {0, 1, rows}, 0, RoundUp(sums.channels, kLanes)};
  if (IsQuantized(desc.input.type)) {
    for (int64_t c = 0; c < sums.channels; c += kLanes) {
      const Ints bias = hn::LoadU(kInts, epilogue.sum_bias + first + c);
      const Floats multiplier = Load(epilogue.multipliers + first + c);
      for (int64_t r = 0; r < rows; ++r) {
        const Ints sum =
            hn::LoadU(kInts, static_cast<const int32_t*>(sums.values) + r * sums.pitch + c);
        Store(hn::Mul(hn::ConvertTo(kFloats, hn::Add(sum, bias)), multiplier),
              values + r * kPieceChannels + c);
      }
    }
    real.values = values;
    real.pitch = kPieceChannels;
  }
  if (epilogue.residual_order != Residual::kNone) {
    WithReals(desc.residual.type, desc.residual.quantization,
              [&](const auto& reals) SPOTTER_LAMBDA {
                for (int64_t r = 0; r < rows; ++r) {
                  const int64_t start = sums.pixels[r] * epilogue.residual_pitch + first;
                  ForEachVector(sums.channels, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
                    Store(reals.Read(epilogue.residual, start + c, n),
                          residuals + r * kPieceChannels + c);
                  });
                }
              });
  }
  FinishAs<float>({.bias = epilogue.bias + first,
                   .output = values,
                   .output_pitch = kPieceChannels,
                   .activation = epilogue.activation,
                   .residual_order = epilogue.residual_order,
                   .residual = residuals,
                   .residual_pitch = kPieceChannels},
                  real);
  const auto write = [&](const auto& reals, void* to, const auto& start_of) SPOTTER_LAMBDA {
    for (int64_t r = 0; r < rows; ++r) {
      ForEachVector(sums.channels, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
        reals.Write(Load(values + r * kPieceChannels + c), to, start_of(r) + c, n);
      });
    }
  };
  const auto in_output = [&](int64_t r) { return sums.pixels[r] * epilogue.output_pitch + first; };
  if (desc.output.type == DataType::kF32) return write(StoredFloats(), epilogue.output, in_output);
  if (desc.output.type == DataType::kBF16)
    return write(StoredAs<Bfloat>(), epilogue.output, in_output);
  alignas(64) uint8_t codes[kTileRows * kPieceChannels] = {};
  const auto [scale, zero] = desc.output.quantization;
  write(StoredCodes{scale, zero}, codes, [](int64_t r) { return r * kPieceChannels; });
  DeliverCodes(epilogue, codes, kPieceChannels, sums);
}

void FinishConverting(const Epilogue& epilogue, const Sums& sums) {
  for (int64_t row = 0; row < sums.pixels.count; row += kTileRows) {
    const Pixels pixels = {sums.pixels[row], sums.pixels.step,
                           std::min<int64_t>(kTileRows, sums.pixels.count - row)};
    for (int64_t c = 0; c < sums.channels; c += kPieceChannels) {
      FinishPiece(epilogue,
                  {static_cast<const Word*>(sums.values) + row * sums.pitch + c, sums.pitch, pixels,
                   sums.first_channel + c, std::min(kPieceChannels, sums.channels - c)});
    }
  }
}

void FinishSums(const Epilogue& epilogue, const Sums& sums) {
  const auto* values = static_cast<const Word*>(sums.values);
  for (int64_t row = 0; row < sums.pixels.count; ++row) {
    Word* to = static_cast<Word*>(epilogue.output) + sums.pixels[row] * epilogue.output_pitch;
    for (int64_t c = 0, k = sums.first_channel; c < sums.channels; ++c, ++k)
      to[k] = values[c] + epilogue.sum_bias[k];
    values += sums.pitch;
  }
}

// floor((a * fraction + 2^30) / 2^31), which fits an int32.
HWY_INLINE Ints MultiplyByFraction(Ints a, int32_t fraction) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(kInts,
                 static_cast<int32_t>((int64_t{hn::GetLane(a)} * fraction + (1 << 30)) >> 31));
#else
  const hn::Repartition<uint64_t, IntTag> wide;
  const auto product = [&](Ints even_lanes) SPOTTER_LAMBDA {
    return hn::Add(hn::BitCast(wide, hn::MulEven(even_lanes, hn::Set(kInts, fraction))),
                   hn::Set(wide, 1U << 30));
  };
  const Ints odd_lanes = hn::BitCast(kInts, hn::ShiftRight<32>(hn::BitCast(wide, a)));
  return hn::OddEven(hn::BitCast(kInts, hn::ShiftLeft<1>(product(odd_lanes))),
                     hn::BitCast(kInts, hn::ShiftRight<31>(product(a))));
#endif
}

// a / 2^shift, with ties away from zero.
HWY_INLINE Ints RoundingShift(Ints a, int shift) {
  const Ints mask = hn::Set(kInts, (1 << shift) - 1);
  const Ints half = hn::Sub(hn::ShiftRight<1>(mask), hn::BroadcastSignBit(a));
  const Ints minus_carry = hn::VecFromMask(kInts, hn::Gt(hn::And(a, mask), half));
  return hn::Sub(hn::ShiftRightSame(a, shift), minus_carry);
}

// scale(sum, channel) gives the output's code, which may be out of range. The rows are taken as one
// run of vectors, so that narrow ones too are packed four vectors at a time.
template <typename Scale>
HWY_INLINE void FinishCodesWith(const Epilogue& epilogue, const Sums sums, const Scale& scale) {
  const int32_t* bias = epilogue.sum_bias + sums.first_channel;
  const auto* values = static_cast<const int32_t*>(sums.values);
  alignas(64) uint8_t codes[kMaxSums];
  int64_t channel = 0;
  for (int64_t i = 0; i < sums.pixels.count * sums.pitch; i += 4 * kLanes) {
    Ints four[4];
    SPOTTER_UNROLL
    for (int v = 0; v < 4; ++v) {
      four[v] = scale(
          hn::Add(hn::LoadU(kInts, values + i + v * kLanes), hn::LoadU(kInts, bias + channel)),
          channel);
      channel = channel + kLanes == sums.pitch ? 0 : channel + kLanes;
    }
    StoreFour(four, codes + i);
  }
  DeliverCodes(epilogue, codes, sums.pitch, sums);
}

void FinishCodes(const Epilogue& epilogue, const Sums& sums) {
  // Anything past this saturates the output, and nothing up to it overflows. What is far below
  // zero converts to the least int32.
  constexpr int32_t kFar = 1 << 20;
  const Ints zero = hn::Set(kInts, epilogue.desc->output.quantization.zero);
  if (epilogue.desc->rounding == Rounding::kOnceToEven) {
    const float* multipliers = epilogue.multipliers + sums.first_channel;
    return FinishCodesWith(epilogue, sums, [&](Ints sum, int64_t channel) SPOTTER_LAMBDA {
      const Floats scaled = hn::Mul(hn::ConvertTo(kFloats, sum), Load(multipliers + channel));
      return hn::Add(RoundSmall(AtMost(scaled, Splat(kFar))), zero);
    });
  }
  const int left = std::max(-epilogue.fixed_point.shift, 0);
  const int right = std::max(epilogue.fixed_point.shift, 0);
  const int32_t fraction = epilogue.fixed_point.fraction;
  FinishCodesWith(epilogue, sums, [&](Ints sum, int64_t /*channel*/) SPOTTER_LAMBDA {
    // A sum that would overflow in the shift saturates the output either way.
    sum =
        hn::Min(hn::Max(sum, hn::Set(kInts, INT32_MIN >> left)), hn::Set(kInts, INT32_MAX >> left));
    const Ints product = MultiplyByFraction(hn::ShiftLeftSame(sum, left), fraction);
    return hn::Add(hn::Min(RoundingShift(product, right), hn::Set(kInts, kFar)), zero);
  });
}

FinishFn FinishFor(const ConvolutionDesc& desc) {
  if (desc.Requantizes()) return FinishCodes;
  if (desc.output.type == DataType::kS32) return FinishSums;
  if (IsQuantized(desc.input.type) || IsQuantized(desc.output.type) ||
      (desc.residual_order != Residual::kNone && desc.residual.type != desc.output.type)) {
    return FinishConverting;
  }
  if (desc.output.type == DataType::kF32) return FinishAs<float>;
  return kComputesOnBfloats ? FinishAs<BfloatIfComputed> : FinishConverting;
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

FinishFn SelectFinish(Isa isa, const ConvolutionDesc& desc) {
  return SPOTTER_FOR_ISA(isa, FinishFor)(desc);
}

}  // namespace spotter::cpu::simd
#endif
