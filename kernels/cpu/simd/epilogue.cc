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

// Rows of values, of any type that WithReals knows. Each starts at its pixel's `first_channel`.
template <typename Data>
struct Rows {
  Data* data;
  DataType type = DataType::kF32;
  Quantization quantization;
  int64_t pitch;
  Pixels pixels;
  int64_t first_channel = 0;

  int64_t start() const { return pixels.first * pitch + first_channel; }
  int64_t step() const { return pixels.step * pitch; }
};

// One pass over some sums: they become real values, gain a residual, are clamped, and are stored.
struct Conversion {
  Sums sums;
  const int32_t* sum_bias = nullptr;  // With the multipliers, only for integer sums.
  const float* multipliers = nullptr;
  const float* bias = nullptr;
  Rows<const void> residual = {};
  float low = -INFINITY;
  float high = INFINITY;
  Rows<void> output;
};

// It goes down each vector of channels, whose constants then stay in registers.
template <bool kIntegers, typename Added, typename Stored>
HWY_NOINLINE void ConvertAs(const Conversion& job, const Added added, const Stored stored) {
  // Copies, since a vector store may alias anything.
  const void* const residuals = job.residual.data;
  void* const outputs = job.output.data;
  const int64_t pitch = job.sums.pitch;
  const int64_t residual_step = job.residual.step();
  const int64_t output_step = job.output.step();
  const Floats low = Splat(job.low);
  const Floats high = Splat(job.high);
  ForEachVector(job.sums.channels, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
    const Floats bias = job.bias != nullptr ? Load(job.bias + c) : Splat(0);
    const Ints sum_bias = kIntegers ? hn::LoadU(kInts, job.sum_bias + c) : hn::Zero(kInts);
    const Floats multiplier = kIntegers ? Load(job.multipliers + c) : Splat(1);
    const float* from = static_cast<const float*>(job.sums.values) + c;
    int64_t residual = job.residual.start() + c;
    int64_t output = job.output.start() + c;
    for (int64_t rows = job.sums.pixels.count; rows > 0; --rows) {
      Floats values;
      if constexpr (kIntegers) {
        const Ints sum = hn::LoadU(kInts, reinterpret_cast<const int32_t*>(from));
        values = hn::MulAdd(hn::ConvertTo(kFloats, hn::Add(sum, sum_bias)), multiplier, bias);
      } else {
        values = hn::Add(Load(from), bias);
      }
      if (residuals != nullptr) values = hn::Add(values, added.Read(residuals, residual, n));
      stored.Write(Clamp(values, low, high), outputs, output, n);
      from += pitch;
      residual += residual_step;
      output += output_step;
    }
  });
}

void Convert(const Conversion& job) {
  WithReals(job.residual.type, job.residual.quantization, [&](const auto& added) SPOTTER_LAMBDA {
    WithReals(job.output.type, job.output.quantization, [&](const auto& stored) SPOTTER_LAMBDA {
      if (job.multipliers != nullptr) return ConvertAs<true>(job, added, stored);
      ConvertAs<false>(job, added, stored);
    });
  });
}

// Real values that start or end in another type. Most take one pass. Other activations than a clamp
// come between two, and so are compiled only once.
void FinishConverting(const Epilogue& epilogue, const Sums& sums) {
  const ConvolutionDesc& desc = *epilogue.desc;
  const Activation& activation = epilogue.activation;
  const int64_t first = sums.first_channel;
  const Pixels in_order = {0, 1, sums.pixels.count};
  const auto residual_if = [&](Residual order) -> Rows<const void> {
    if (epilogue.residual_order != order) return {};
    return {epilogue.residual,       desc.residual.type, desc.residual.quantization,
            epilogue.residual_pitch, sums.pixels,        first};
  };
  Conversion job = {.sums = sums,
                    .bias = epilogue.bias + first,
                    .residual = residual_if(Residual::kBeforeActivation)};
  if (IsQuantized(desc.input.type)) {
    job.sum_bias = epilogue.sum_bias + first;
    job.multipliers = epilogue.multipliers + first;
  }
  const bool clamps = activation.kind == Activation::Kind::kClamp;
  if (clamps) std::tie(job.low, job.high) = std::pair(activation.alpha, activation.beta);

  alignas(64) float values[kMaxSums];
  if (activation.kind == Activation::Kind::kNone) {
    if (job.residual.data == nullptr) job.residual = residual_if(Residual::kAfterActivation);
  } else if (!clamps || epilogue.residual_order == Residual::kAfterActivation) {
    job.output = {.data = values, .pitch = sums.pitch, .pixels = in_order};
    Convert(job);
    if (!clamps) {
      WithActivation(activation, [&](const auto& activate) SPOTTER_LAMBDA {
        for (float* row = values; row < values + in_order.count * sums.pitch; row += sums.pitch) {
          ForEachVector(sums.channels, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
            Store(activate(Load(row + c, n)), row + c);
          });
        }
      });
    }
    job = {.sums = {values, sums.pitch, in_order, 0, sums.channels},
           .residual = residual_if(Residual::kAfterActivation)};
  }

  job.output = {epilogue.output,       desc.output.type, desc.output.quantization,
                epilogue.output_pitch, sums.pixels,      first};
  if (epilogue.look_up == nullptr) return Convert(job);
  alignas(64) uint8_t codes[kMaxSums];
  std::fill_n(codes, RoundUp(in_order.count * sums.pitch, kPieceChannels), 0);
  job.output = {codes, desc.output.type, desc.output.quantization, sums.pitch, in_order};
  Convert(job);
  DeliverCodes(epilogue, codes, sums.pitch, sums);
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
