#include "kernels/cpu/instance_norm.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cpu/simd/instance_norm.h"

namespace spotter::cpu {
namespace {

// Float sums run over at most this many values before they go on in double.
constexpr int64_t kMaxBlockRows = 256;
// Elements in a block of wide rows, so that it stays in L2 while its strips are read.
constexpr int64_t kBlockSize = 16384;
// A whole number of vectors on every instruction set.
constexpr int64_t kColumnMultiple = 32;

// Both layouts are a series of slabs of interleaved channels: NHWC has one per picture with C
// channels, NCHW one per plane with a single channel. Where channels are few, several pixels are
// folded into each row of a block, so that the vectors are full.
class Slabs {
 public:
  Slabs(const InstanceNormDesc& desc, Isa isa)
      : desc_(desc),
        kernels_(simd::SelectInstanceNorm(isa, desc.input.type)),
        pixels_(desc.input.height() * desc.input.width()) {
    if (desc.input.layout == Layout::kNhwc) {
      channels_ = desc.input.channels();
      input_pitch_ = desc.input.pitch();
      output_pitch_ = desc.actual_output().pitch();
    }
    if (input_pitch_ == channels_ && output_pitch_ == channels_ && channels_ < kColumnMultiple) {
      fold_ = kColumnMultiple / std::gcd(channels_, kColumnMultiple);
    }
    padded_columns_ = RoundUp(fold_ * channels_, kColumnMultiple);
    block_rows_ = std::clamp<int64_t>(kBlockSize / padded_columns_, 64, kMaxBlockRows);
    whole_rows_ = pixels_ / fold_;
    leftover_pixels_ = pixels_ % fold_;
    blocks_ = CeilDiv(whole_rows_, block_rows_) + (leftover_pixels_ != 0 ? 1 : 0);
  }

  int64_t count() const { return desc_.input.batch() * desc_.input.channels() / channels_; }
  int64_t size() const { return pixels_ * channels_; }

  // for_each(n, f) calls f(0) to f(n - 1), on one thread or several.
  template <typename ForEach>
  void Normalize(int64_t slab, const void* input, void* output, const float* gamma,
                 const float* beta, Buffer& scratch, const ForEach& for_each) const {
    auto* memory = scratch.Reserve<float>(3 * padded_columns_ * (blocks_ + 1));
    for_each(blocks_, [&](int64_t i) {
      kernels_.measure(Block(slab, i), input, Triple<simd::ColumnMoments>(memory, i));
    });

    const auto map = Triple<simd::ColumnMap>(memory, blocks_);
    std::fill_n(map.mean, 3 * padded_columns_, 0.0f);
    const int64_t first_parameter = slab * channels_ % desc_.input.channels();
    Statistics statistics = {};
    for (int64_t channel = 0, next_group = 0; channel < channels_; ++channel) {
      const int64_t parameter = first_parameter + channel;
      if (channel == next_group) {
        statistics = Merge(memory, channel);
        next_group += desc_.group_size;
      }
      const double scale = (desc_.per_channel ? gamma[parameter] : desc_.gamma) /
                           std::sqrt(statistics.variance + desc_.epsilon);
      // What a float cannot hold of the mean goes into the shift.
      const auto mean = static_cast<float>(statistics.mean);
      const double shift =
          (desc_.per_channel ? beta[parameter] : desc_.beta) - (statistics.mean - mean) * scale;
      for (int64_t column = channel; column < fold_ * channels_; column += channels_) {
        map.mean[column] = mean;
        map.scale[column] = static_cast<float>(scale);
        map.shift[column] = static_cast<float>(shift);
      }
    }
    for_each(blocks_, [&](int64_t i) {
      kernels_.apply(Block(slab, i), map, desc_.activation, input, output);
    });
  }

 private:
  struct Statistics {
    double mean;
    double variance;
  };

  template <typename Arrays>
  Arrays Triple(float* memory, int64_t index) const {
    float* first = memory + 3 * padded_columns_ * index;
    return {first, first + padded_columns_, first + 2 * padded_columns_};
  }

  // The pixels that do not fill a row make a last block of their own.
  simd::NormBlock Block(int64_t slab, int64_t index) const {
    const int64_t first_row = std::min(index * block_rows_, whole_rows_);
    const bool leftover = first_row == whole_rows_;
    const int64_t pixel = slab * pixels_ + first_row * fold_;
    return {.rows = leftover ? 1 : std::min(block_rows_, whole_rows_ - first_row),
            .columns = (leftover ? leftover_pixels_ : fold_) * channels_,
            .input_offset = pixel * input_pitch_,
            .input_pitch = fold_ * input_pitch_,
            .output_offset = pixel * output_pitch_,
            .output_pitch = fold_ * output_pitch_};
  }

  // Moves the moments of all of a group's columns to one origin, and adds them.
  Statistics Merge(float* memory, int64_t first_channel) const {
    const double origin = memory[first_channel];
    double sum = 0;
    double squares = 0;
    for (int64_t index = 0; index < blocks_; ++index) {
      const simd::NormBlock block = Block(0, index);
      const auto moments = Triple<simd::ColumnMoments>(memory, index);
      for (int64_t first = first_channel; first < block.columns; first += channels_) {
        for (int64_t column = first; column < first + desc_.group_size; ++column) {
          const double offset = moments.origin[column] - origin;
          const double moved_sum = moments.sum[column] + static_cast<double>(block.rows) * offset;
          sum += moved_sum;
          squares += moments.squares[column] + offset * (moments.sum[column] + moved_sum);
        }
      }
    }
    const double mean = sum * per_value_;
    return {origin + mean, std::max(squares * per_value_ - mean * mean, 0.0)};
  }

  const InstanceNormDesc& desc_;
  simd::InstanceNormKernels kernels_;
  int64_t pixels_;
  double per_value_ = 1 / static_cast<double>(pixels_ * desc_.group_size);
  int64_t channels_ = 1;
  int64_t input_pitch_ = 1;
  int64_t output_pitch_ = 1;
  int64_t fold_ = 1;
  int64_t padded_columns_;
  int64_t block_rows_;
  int64_t whole_rows_;
  int64_t leftover_pixels_;
  int64_t blocks_;
};

}  // namespace

absl::StatusOr<InstanceNorm> InstanceNorm::Create(const InstanceNormDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  return InstanceNorm(desc, isa);
}

absl::Status InstanceNorm::Run(Context& context, const void* input, void* output,
                               const float* gamma, const float* beta) const {
  SPOTTER_RETURN_IF_ERROR(CheckPresent({{"input", input},
                                        {"output", output},
                                        {"gamma", gamma, desc_.per_channel},
                                        {"beta", beta, desc_.per_channel}}));
  const Slabs slabs(desc_, isa_);
  if (slabs.count() >= context.threads()) {
    // A slab that stays with one thread is still in its cache for the second pass.
    const auto in_turn = [](int64_t count, const auto& visit) {
      for (int64_t i = 0; i < count; ++i) visit(i);
    };
    context.ParallelRanges(slabs.count(), slabs.size(),
                           [&](int64_t begin, int64_t end, Buffer& scratch) {
                             for (int64_t slab = begin; slab < end; ++slab)
                               slabs.Normalize(slab, input, output, gamma, beta, scratch, in_turn);
                           });
    return absl::OkStatus();
  }
  const auto in_parallel = [&](int64_t count, const auto& visit) {
    context.ParallelFor(count, [&](int64_t i, Buffer& /*scratch*/) { visit(i); });
  };
  for (int64_t slab = 0; slab < slabs.count(); ++slab) {
    slabs.Normalize(slab, input, output, gamma, beta, context.staging(), in_parallel);
  }
  return absl::OkStatus();
}

}  // namespace spotter::cpu
