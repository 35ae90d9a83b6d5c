#include "kernels/cpu/resize_shuffles.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace spotter::cpu {
namespace {

using Kind = WeighedShuffles::Kind;

constexpr int64_t kMaxLanes = 16;
constexpr float kFixedOne = 1 << 14;
constexpr int32_t kPickZeros = std::bit_cast<int32_t>(0x80808080);

// The taps that one output element still needs.
class Lane {
 public:
  static constexpr int64_t kDone = std::numeric_limits<int64_t>::max();

  Lane() = default;
  Lane(std::span<const ResizeFilter::Tap> taps, int64_t pitch, int64_t channel)
      : taps_(taps), pitch_(pitch), channel_(channel) {}

  int64_t next() const { return taps_.empty() ? kDone : taps_.front().index * pitch_ + channel_; }

  float Take() {
    const float weight = taps_.front().weight;
    taps_ = taps_.subspan(1);
    return weight;
  }

  // Carries each rounding error into the next weight, so that flat areas keep their value.
  int32_t TakeFixed() {
    error_ += Take() * kFixedOne;
    const auto weight = static_cast<int32_t>(error_ + std::copysign(0.5f, error_));
    error_ -= weight;
    return weight;
  }

 private:
  std::span<const ResizeFilter::Tap> taps_;
  int64_t pitch_ = 0;
  int64_t channel_ = 0;
  float error_ = 0;
};

int64_t FirstNeeded(std::span<const Lane> lanes) {
  int64_t first = Lane::kDone;
  for (const Lane& lane : lanes) first = std::min(first, lane.next());
  return first;
}

struct Choice {
  int32_t picks = kPickZeros;
  int32_t weights = 0;
};

// Both take what they can from the window that begins at `start`.

Choice TakeBytes(Lane& lane, int64_t start) {
  Choice choice;
  for (int shift = 0; shift < 32 && lane.next() < start + kShuffleBytes; shift += 16) {
    choice.picks ^= (0x80 ^ (lane.next() - start)) << shift;
    choice.weights |= (lane.TakeFixed() & 0xffff) << shift;
  }
  return choice;
}

Choice TakeFloat(Lane& lane, int64_t start, int64_t width) {
  if (lane.next() >= start + width) return {};
  const int32_t picks = 0x03020100 + 0x04040404 * (lane.next() - start);
  return {picks, std::bit_cast<int32_t>(lane.Take())};
}

// Greedy: each window starts at the first element that its block still needs.
void AddStep(Kind kind, std::span<Lane> lanes, int64_t row_length, std::vector<int32_t>& windows,
             std::vector<int32_t>& words) {
  const int64_t count = std::ssize(lanes);
  const int64_t block = std::min(count, WeighedShuffles::kBlockLanes);
  const int64_t width = kind == Kind::kBytes ? kShuffleBytes : block;
  const int64_t step_words = (kind == Kind::kFloatPairs ? 4 : 2) * count;
  words.resize(words.size() + step_words);
  const std::span<int32_t> step = std::span(words).last(step_words);
  for (int64_t first = 0; first < count; first += block) {
    const int64_t start = std::min(FirstNeeded(lanes.subspan(first, block)), row_length - width);
    windows.push_back(start);
    for (int64_t i = first; i < first + block; ++i) {
      for (int64_t at = i; at < step_words; at += 2 * count) {
        const Choice choice =
            kind == Kind::kBytes ? TakeBytes(lanes[i], start) : TakeFloat(lanes[i], start, width);
        step[at] = choice.picks;
        step[at + count] = choice.weights;
      }
    }
  }
}

}  // namespace

WeighedShuffles::WeighedShuffles(Kind kind, const ResizeFilter& filter, const RowLayout& row,
                                 int64_t vector_lanes)
    : outputs(filter.size() * std::ssize(row.channels)),
      unit(kind == Kind::kBytes ? 1 / kFixedOne : 1) {
  // With more elements than this from one pixel's taps to the next's, most windows miss the second.
  const double reach = kind == Kind::kBytes ? kShuffleBytes - row.pitch - 0.5 : 4.5;
  pixel_blocks = vector_lanes > 1 && row.channels.size() == 3 && row.length > reach * filter.size();
  std::vector<int32_t> words;
  words.reserve(4 * RoundUp(outputs, vector_lanes));
  int64_t x = 0;
  size_t channel = 0;
  while (x < filter.size()) {
    std::array<Lane, kMaxLanes> storage;
    const std::span<Lane> pending = std::span(storage).first(vector_lanes);
    for (int64_t i = 0; i < vector_lanes && x < filter.size(); ++i) {
      if (pixel_blocks && i % kBlockLanes == 3) continue;
      pending[i] = Lane(filter[x], row.pitch, row.channels[channel]);
      if (++channel == row.channels.size()) channel = 0, ++x;
    }
    for (steps.push_back(0); FirstNeeded(pending) != Lane::kDone; ++steps.back()) {
      AddStep(kind, pending, row.length, windows, words);
    }
  }
  std::ranges::copy(words, lanes.Reserve<int32_t>(std::ssize(words)));
}

ByteMoves::ByteMoves(const ResizeFilter& filter, int64_t length, int64_t pitch, int64_t pixel) {
  const auto source_of = [&](int64_t i) {
    return filter.taps[i / pixel].index * pitch + i % pixel;
  };
  int64_t done = 0;
  while (length >= kShuffleBytes && done + kShuffleBytes <= filter.size() * pixel) {
    // The window starts at the lowest input of the longest run of outputs that it can hold.
    int64_t low = source_of(done);
    int64_t high = low;
    int64_t count = 1;
    for (; count < kShuffleBytes; ++count) {
      const int64_t next = source_of(done + count);
      if (std::max(high, next) - std::min(low, next) >= kShuffleBytes) break;
      low = std::min(low, next);
      high = std::max(high, next);
    }
    ByteMove& move = moves.emplace_back(ByteMove{std::min(low, length - kShuffleBytes), done});
    for (int64_t i = 0; i < count; ++i) move.picks[i] = source_of(done++) - move.from;
  }
  pixels = done / pixel;
}

}  // namespace spotter::cpu
