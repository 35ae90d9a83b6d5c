#include "kernels/cpu/resize_plan.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/resize_shuffles.h"
#include "kernels/cpu/simd/resize.h"

namespace spotter::cpu {
namespace {

using simd::kRowsAtOnce;
using simd::WeighedRow;

// What every method starts from.
struct Job {
  Job(const ResizeGeometry& description, Isa isa)
      : geometry(description), kernels(simd::SelectResize(isa, geometry.type)) {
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
    const int64_t width = CeilDiv(geometry.columns.from, geometry.columns.reduction);
    return {(width - 1) * geometry.input_pitch + std::ranges::max(geometry.channels) + 1,
            geometry.input_pitch, geometry.channels};
  }

  ResizeGeometry geometry;
  simd::ResizeKernels kernels;
  ResizeFilter rows;
  ResizeFilter columns;
};

template <typename T>
int64_t AlignedBytes(int64_t count) {
  return RoundUp(count * static_cast<int64_t>(sizeof(T)), Buffer::kAlignment);
}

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

// Filters along each input row that is needed, into a ring of floats, then blends the ring's rows.
class AcrossFirstPlan final : public ResizePlan {
 public:
  explicit AcrossFirstPlan(Job job) : job_(std::move(job)) {
    const bool bytes = job_.geometry.type == DataType::kU8 && job_.kernels.shuffle_bytes != nullptr;
    shuffle_ = bytes ? job_.kernels.shuffle_bytes : job_.kernels.first.shuffle;
    table_ = (bytes ? WeighedShuffles::OfBytes : WeighedShuffles::OfFloats)(
        job_.columns, job_.input_row(), job_.kernels.lanes);

    for (const ResizeFilter::Tap& tap : job_.rows.taps) needed_.push_back(tap.index);
    if (!std::ranges::is_sorted(needed_)) std::ranges::sort(needed_);
    needed_.erase(std::unique(needed_.begin(), needed_.end()), needed_.end());
    for (ResizeFilter::Tap& tap : job_.rows.taps) {
      tap.index = std::ranges::lower_bound(needed_, tap.index) - needed_.begin();
      if (bytes) tap.weight /= WeighedShuffles::kByteWeightOne;
    }
    // An output's taps are neighbours in `needed_`, so filling the ring evicts none of them.
    ring_size_ = job_.rows.most_taps + kRowsAtOnce - 1;
  }

  int64_t scratch_bytes() const override {
    return ring_size_ * row_bytes() + AlignedBytes<WeighedRow>(job_.rows.most_taps) +
           AlignedBytes<int32_t>(ring_size_);
  }

  void Run(Input input, int64_t begin, int64_t end, Output output,
           std::byte* scratch) const override {
    const Output ring = {scratch, row_bytes()};
    auto* terms = reinterpret_cast<WeighedRow*>(ring[ring_size_]);
    auto* held = reinterpret_cast<int32_t*>(terms + job_.rows.most_taps);
    std::fill_n(held, ring_size_, -1);
    const auto last = static_cast<int32_t>(needed_.size() - 1);
    for (int64_t y = begin; y < end; ++y) {
      size_t count = 0;
      for (const auto [position, weight] : job_.rows[y]) {
        const int32_t slot = position % ring_size_;
        if (held[slot] != position) {
          simd::RowPairs rows;
          for (int32_t i = 0; i < kRowsAtOnce; ++i) {
            const int32_t next = std::min(position + i, last);
            rows.from[i] = input[needed_[next]];
            rows.to[i] = ring[next % ring_size_];
            held[next % ring_size_] = next;
          }
          shuffle_(table_, rows);
        }
        terms[count++] = {ring[slot], weight};
      }
      job_.kernels.second.blend({terms, count}, table_.outputs, output[y - begin]);
    }
  }

 private:
  int64_t row_bytes() const { return AlignedBytes<float>(table_.outputs); }

  Job job_;  // Its row taps count positions in `needed_`.
  std::vector<int32_t> needed_;
  int32_t ring_size_;
  WeighedShuffles table_;
  decltype(simd::ResizeKernels::shuffle_bytes) shuffle_;
};

// Blends input rows into a row of floats, then filters along it. It suits any geometry.
class DownFirstPlan final : public ResizePlan {
 public:
  explicit DownFirstPlan(Job job)
      : job_(std::move(job)),
        length_(job_.input_row().length),
        padded_(std::max(length_, job_.kernels.lanes)) {
    if (job_.by_pixel()) return;
    RowLayout row = job_.input_row();
    row.length = padded_;
    table_ = WeighedShuffles::OfFloats(job_.columns, row, job_.kernels.lanes);
  }

  int64_t scratch_bytes() const override {
    return batch() * AlignedBytes<float>(padded_) + AlignedBytes<WeighedRow>(job_.rows.most_taps);
  }

  void Run(Input input, int64_t begin, int64_t end, Output output,
           std::byte* scratch) const override {
    const Output blended = {scratch, AlignedBytes<float>(padded_)};
    auto* terms = reinterpret_cast<WeighedRow*>(blended[batch()]);
    for (int64_t y = begin; y < end; y += batch()) {
      const int64_t height = std::min(batch(), end - y);
      for (int64_t i = 0; i < height; ++i) {
        size_t count = 0;
        for (const auto [row, weight] : job_.rows[y + i]) terms[count++] = {input[row], weight};
        job_.kernels.first.blend({terms, count}, length_, blended[i]);
      }
      if (job_.by_pixel()) {
        job_.kernels.blend_pixels(job_.columns, job_.channels(), blended[0],
                                  job_.geometry.input_pitch, output[y - begin],
                                  job_.geometry.output_pitch);
        continue;
      }
      simd::RowPairs rows;
      for (int64_t i = 0; i < kRowsAtOnce; ++i) {
        rows.from[i] = blended[std::min(i, height - 1)];
        rows.to[i] = output[y - begin + std::min(i, height - 1)];
      }
      job_.kernels.second.shuffle(table_, rows);
    }
  }

 private:
  int64_t batch() const { return job_.by_pixel() ? 1 : kRowsAtOnce; }

  Job job_;
  int64_t length_;
  int64_t padded_;
  WeighedShuffles table_;
};

bool GoesDownFirst(const Job& job) {
  // Rounding more byte weights than this could add up to a grey level.
  constexpr int64_t kMostByteTaps = 32;
  if (job.by_pixel() || job.input_row().length < kShuffleBytes) return true;
  if (job.columns.most_taps > kMostByteTaps) return true;
  return job.rows.most_taps > 8;
}

}  // namespace

std::shared_ptr<const ResizePlan> ResizePlan::For(const ResizeGeometry& geometry, Isa isa) {
  Job job(geometry, isa);
  if (geometry.mode == ResizeMode::kNearest) return std::make_shared<CopyPlan>(std::move(job));
  if (GoesDownFirst(job)) return std::make_shared<DownFirstPlan>(std::move(job));
  return std::make_shared<AcrossFirstPlan>(std::move(job));
}

}  // namespace spotter::cpu
