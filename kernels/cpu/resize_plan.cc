#include "kernels/cpu/resize_plan.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/resize_shuffles.h"
#include "kernels/cpu/simd/resize.h"

namespace spotter::cpu {
namespace {

using simd::kRowsAtOnce;
using simd::WeighedRow;

template <typename T>
int64_t AlignedBytes(int64_t count) {
  return RoundUp(count * static_cast<int64_t>(sizeof(T)), Buffer::kAlignment);
}

// What every method starts from.
struct Job {
  Job(ResizeGeometry description, Isa isa)
      : geometry(std::move(description)),
        kernels(simd::SelectResize(isa, geometry.type, geometry.input_pitch == 1)) {
    const bool grows =
        geometry.rows.to > geometry.rows.from || geometry.columns.to > geometry.columns.from;
    rows = ResizeFilter(geometry.mode, grows, geometry.rows);
    columns = ResizeFilter(geometry.mode, grows, geometry.columns);
  }

  int64_t channels() const { return std::ssize(geometry.channels); }
  bool dense_output() const { return geometry.output_pitch == channels(); }
  // A pixel's channels fill vectors, or the gaps between pixels forbid anything else.
  bool by_pixel() const {
    return channels() >= std::max<int64_t>(kernels.lanes, 8) || !dense_output();
  }
  RowLayout input_row() const {
    return {(geometry.columns.stored() - 1) * geometry.input_pitch +
                std::ranges::max(geometry.channels) + 1,
            geometry.input_pitch, geometry.channels};
  }

  // An output row as floats.
  int64_t float_row_bytes() const { return AlignedBytes<float>(columns.size() * channels()); }

  // Calls make(rows), which writes `count` rows of floats, and turns them into elements. F32 needs
  // no detour through `scratch`.
  template <typename Make>
  void WriteFloats(ResizePlan::Output output, int64_t count, std::byte* scratch,
                   const Make& make) const {
    if (geometry.type == DataType::kF32) return make(output);
    const ResizePlan::Output floats = {scratch, float_row_bytes()};
    make(floats);
    for (int64_t i = 0; i < count; ++i) {
      const WeighedRow row = {floats[i], 1};
      kernels.blend_from_floats({&row, 1}, columns.size() * channels(), output[i]);
    }
  }

  ResizeGeometry geometry;
  simd::ResizeKernels kernels;
  ResizeFilter rows;
  ResizeFilter columns;
};

// Nearest: copies bytes, whatever they stand for.
class CopyPlan final : public ResizePlan {
 public:
  explicit CopyPlan(Job job)
      : job_(std::move(job)),
        pixel_(job_.channels() * SizeOf(job_.geometry.type)),
        input_pitch_(job_.geometry.input_pitch * SizeOf(job_.geometry.type)),
        output_pitch_(job_.geometry.output_pitch * SizeOf(job_.geometry.type)) {
    if (job_.kernels.move_bytes != nullptr && job_.dense_output() && pixel_ <= 2 * kShuffleBytes) {
      const int64_t length = job_.input_row().length * SizeOf(job_.geometry.type);
      moves_ = ByteMoves(job_.columns, length, input_pitch_, pixel_);
      // A move costs more than copying a pixel of one word.
      if (std::has_single_bit<uint64_t>(pixel_) && pixel_ <= 4 &&
          3 * std::ssize(moves_.moves) > 2 * moves_.pixels)
        moves_ = {};
    }
  }

  int64_t scratch_bytes() const override { return 0; }

  void Run(Input input, int64_t begin, int64_t end, Output output,
           std::byte* /*scratch*/) const override {
    const auto& sources = job_.rows.taps;
    for (int64_t y = begin; y < end; ++y) {
      std::byte* to = output[y - begin];
      if (y > begin && sources[y].index == sources[y - 1].index && job_.dense_output()) {
        std::memcpy(to, output[y - begin - 1], job_.columns.size() * pixel_);
        continue;
      }
      const std::byte* from = input[sources[y].index];
      if (!moves_.moves.empty()) job_.kernels.move_bytes(moves_.moves, from, to);
      CopyRest<1, 2, 3, 4, 12>(from, to);
    }
  }

 private:
  // The pixels that the moves leave. Those of the listed sizes need no call to memcpy.
  template <int64_t kSize = 0, int64_t... kOthers>
  void CopyRest(const std::byte* from, std::byte* to) const {
    if constexpr (kSize != 0) {
      if (pixel_ != kSize) return CopyRest<kOthers...>(from, to);
    }
    const int64_t size = kSize != 0 ? kSize : pixel_;
    const int64_t from_pitch = input_pitch_;
    const int64_t to_pitch = output_pitch_;
    int64_t offset = moves_.pixels * to_pitch;
    for (const ResizeFilter::Tap& tap : std::span(job_.columns.taps).subspan(moves_.pixels)) {
      std::memcpy(to + offset, from + tap.index * from_pitch, size);
      offset += to_pitch;
    }
  }

  Job job_;
  int64_t pixel_;  // These three are in bytes.
  int64_t input_pitch_;
  int64_t output_pitch_;
  ByteMoves moves_;
};

// Linear or area to exactly half the size, with one channel: a step of a pyramid.
class HalvePlan final : public ResizePlan {
 public:
  static bool Suits(const Job& job) {
    const auto& [mode, type, rows, columns, channels, input_pitch, output_pitch] = job.geometry;
    const auto halves = [](const ResizeAxis& axis) {
      return axis.from == 2 * axis.to && axis.reduction == 1 && !axis.reversed;
    };
    return (mode == ResizeMode::kLinear || mode == ResizeMode::kArea) && halves(rows) &&
           halves(columns) && input_pitch == 1 && output_pitch == 1 &&
           job.kernels.halve != nullptr && columns.to >= 4 * job.kernels.lanes;
  }

  explicit HalvePlan(const Job& job) : kernels_(job.kernels), width_(job.columns.size()) {}

  int64_t scratch_bytes() const override { return 0; }

  void Run(Input input, int64_t begin, int64_t end, Output output,
           std::byte* /*scratch*/) const override {
    for (int64_t y = begin; y < end; ++y) {
      kernels_.halve(input[2 * y], input[2 * y + 1], width_, output[y - begin]);
    }
  }

 private:
  simd::ResizeKernels kernels_;
  int64_t width_;
};

// For outputs of two input rows that few others share: nothing is worth keeping between passes.
class FoldPlan final : public ResizePlan {
 public:
  static bool Suits(const Job& job) {
    return job.rows.most_taps == 2 && 2 * job.geometry.rows.stored() >= 3 * job.rows.size();
  }

  explicit FoldPlan(Job job)
      : job_(std::move(job)),
        table_(job_.kernels.elements->kind, job_.columns, job_.input_row(), job_.kernels.lanes) {}

  int64_t scratch_bytes() const override { return kOutputs * job_.float_row_bytes(); }

  void Run(Input input, int64_t begin, int64_t end, Output output,
           std::byte* scratch) const override {
    for (int64_t y = begin; y < end; y += kOutputs) {
      const int64_t count = std::min(kOutputs, end - y);
      job_.WriteFloats(output.From(y - begin), count, scratch, [&](Output floats) {
        simd::RowBatch rows = {};
        for (int64_t i = 0; i < kOutputs; ++i) {
          const int64_t row = std::min(i, count - 1);
          const auto taps = job_.rows[y + row];
          // A lone tap counts as two halves.
          const float unit = table_.unit * taps.size() / 2;
          rows.from[2 * i] = {input[taps.front().index], taps.front().weight * unit};
          rows.from[2 * i + 1] = {input[taps.back().index], taps.back().weight * unit};
          rows.to[i] = floats[row];
        }
        job_.kernels.elements->shuffle_and_fold(table_, rows);
      });
    }
  }

 private:
  static constexpr int64_t kOutputs = kRowsAtOnce / 2;

  Job job_;
  WeighedShuffles table_;
};

// Filters along each input row that is needed, into a ring of floats, then blends the ring's rows.
class AcrossFirstPlan final : public ResizePlan {
 public:
  explicit AcrossFirstPlan(Job job)
      : job_(std::move(job)),
        table_(job_.kernels.elements->kind, job_.columns, job_.input_row(), job_.kernels.lanes) {
    for (const ResizeFilter::Tap& tap : job_.rows.taps) needed_.push_back(tap.index);
    if (!std::ranges::is_sorted(needed_)) std::ranges::sort(needed_);
    needed_.erase(std::ranges::unique(needed_).begin(), needed_.end());
    for (ResizeFilter::Tap& tap : job_.rows.taps) {
      tap.index = std::ranges::lower_bound(needed_, tap.index) - needed_.begin();
      tap.weight *= table_.unit;
    }
    // An output's taps are neighbours in `needed_`, so filling the ring evicts none of them.
    ring_size_ = job_.rows.most_taps + kRowsAtOnce - 1;
  }

  int64_t scratch_bytes() const override {
    return ring_size_ * job_.float_row_bytes() + AlignedBytes<WeighedRow>(job_.rows.most_taps) +
           AlignedBytes<int32_t>(ring_size_);
  }

  void Run(Input input, int64_t begin, int64_t end, Output output,
           std::byte* scratch) const override {
    const Output ring = {scratch, job_.float_row_bytes()};
    auto* terms = reinterpret_cast<WeighedRow*>(ring[ring_size_]);
    auto* held = reinterpret_cast<int32_t*>(terms + job_.rows.most_taps);
    std::fill_n(held, ring_size_, -1);
    const auto last = static_cast<int32_t>(needed_.size() - 1);
    for (int64_t y = begin; y < end; ++y) {
      size_t count = 0;
      for (const auto [position, weight] : job_.rows[y]) {
        const int32_t slot = position % ring_size_;
        if (held[slot] != position) {
          simd::RowBatch rows = {};
          for (int32_t i = 0; i < kRowsAtOnce; ++i) {
            const int32_t next = std::min(position + i, last);
            rows.from[i].row = input[needed_[next]];
            rows.to[i] = ring[next % ring_size_];
            held[next % ring_size_] = next;
          }
          job_.kernels.elements->shuffle(table_, rows);
        }
        terms[count++] = {ring[slot], weight};
      }
      job_.kernels.blend_from_floats({terms, count}, table_.outputs, output[y - begin]);
    }
  }

 private:
  Job job_;  // Its row taps count positions in `needed_`.
  WeighedShuffles table_;
  std::vector<int32_t> needed_;
  int32_t ring_size_;
};

// Blends input rows into a row of floats, then filters along it. It suits any geometry.
class DownFirstPlan final : public ResizePlan {
 public:
  static bool IsBest(const Job& job) {
    // Rounding more fixed-point weights than this could add up to a grey level.
    constexpr int64_t kMostShuffledTaps = 32;
    if (job.by_pixel() || !job.kernels.elements || job.input_row().length < kShuffleBytes ||
        job.columns.most_taps > kMostShuffledTaps) {
      return true;
    }
    // Blending first leaves fewer rows to shuffle, but reads every column, and widens bytes early.
    const bool shrinks = job.geometry.rows.stored() > job.rows.size();
    const bool uses_most_columns =
        2 * std::ssize(job.columns.taps) >= job.geometry.columns.stored();
    return shrinks && uses_most_columns &&
           job.rows.most_taps > (job.geometry.type == DataType::kU8 ? 8 : 2);
  }

  explicit DownFirstPlan(Job job) : job_(std::move(job)), length_(job_.input_row().length) {
    if (job_.by_pixel()) return;
    RowLayout row = job_.input_row();
    row.length = std::max(length_, WeighedShuffles::kBlockLanes);  // No lane picks the padding.
    table_ = WeighedShuffles(job_.kernels.floats.kind, job_.columns, row, job_.kernels.lanes);
  }

  int64_t scratch_bytes() const override {
    return batch() * (AlignedBytes<float>(length_) + job_.float_row_bytes()) +
           AlignedBytes<WeighedRow>(job_.rows.most_taps);
  }

  void Run(Input input, int64_t begin, int64_t end, Output output,
           std::byte* scratch) const override {
    const Output blended = {scratch + batch() * job_.float_row_bytes(),
                            AlignedBytes<float>(length_)};
    auto* terms = reinterpret_cast<WeighedRow*>(blended[batch()]);
    for (int64_t y = begin; y < end; y += batch()) {
      const int64_t count = std::min(batch(), end - y);
      for (int64_t i = 0; i < count; ++i) {
        size_t taps = 0;
        for (const auto [row, weight] : job_.rows[y + i]) terms[taps++] = {input[row], weight};
        job_.kernels.blend_to_floats({terms, taps}, length_, blended[i]);
      }
      if (job_.by_pixel()) {
        job_.kernels.blend_pixels(job_.columns, job_.channels(), blended[0],
                                  job_.geometry.input_pitch, output[y - begin],
                                  job_.geometry.output_pitch);
        continue;
      }
      job_.WriteFloats(output.From(y - begin), count, scratch, [&](Output floats) {
        simd::RowBatch rows = {};
        for (int64_t i = 0; i < kRowsAtOnce; ++i) {
          rows.from[i].row = blended[std::min(i, count - 1)];
          rows.to[i] = floats[std::min(i, count - 1)];
        }
        job_.kernels.floats.shuffle(table_, rows);
      });
    }
  }

 private:
  int64_t batch() const { return job_.by_pixel() ? 1 : kRowsAtOnce; }

  Job job_;
  int64_t length_;
  WeighedShuffles table_;
};

}  // namespace

std::shared_ptr<const ResizePlan> ResizePlan::For(const ResizeGeometry& geometry, Isa isa) {
  Job job(geometry, isa);
  if (geometry.mode == ResizeMode::kNearest) return std::make_shared<CopyPlan>(std::move(job));
  if (HalvePlan::Suits(job)) return std::make_shared<HalvePlan>(job);
  if (DownFirstPlan::IsBest(job)) return std::make_shared<DownFirstPlan>(std::move(job));
  if (FoldPlan::Suits(job)) return std::make_shared<FoldPlan>(std::move(job));
  return std::make_shared<AcrossFirstPlan>(std::move(job));
}

}  // namespace spotter::cpu
