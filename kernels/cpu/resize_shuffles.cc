#include "kernels/cpu/resize_shuffles.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace spotter::cpu {
namespace {

constexpr int64_t kMaxLanes = 16;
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
    error_ += Take() * WeighedShuffles::kByteWeightOne;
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

// Greedy: each window of `width` elements starts at the first that its `group` of lanes needs.
// fill(lane, start, pick, weight) takes what it can from the window.
template <typename Fill>
WeighedShuffles Compile(const ResizeFilter& filter, const RowLayout& row, int64_t lanes,
                        int64_t group, int64_t width, const Fill& fill) {
  WeighedShuffles table = {.outputs = filter.size() * std::ssize(row.channels)};
  table.lanes.reserve(4 * RoundUp(table.outputs, lanes));
  int64_t x = 0;
  size_t channel = 0;
  while (x < filter.size()) {
    std::array<Lane, kMaxLanes> storage;
    const std::span<Lane> pending = std::span(storage).first(lanes);
    for (int64_t i = 0; i < lanes && x < filter.size(); ++i) {
      pending[i] = Lane(filter[x], row.pitch, row.channels[channel]);
      if (++channel == row.channels.size()) channel = 0, ++x;
    }
    int32_t& steps = table.steps.emplace_back();
    for (; FirstNeeded(pending) != Lane::kDone; ++steps) {
      table.lanes.resize(table.lanes.size() + 2 * lanes);
      int32_t* picks = &*(table.lanes.end() - 2 * lanes);
      for (int64_t first = 0; first < lanes; first += group) {
        const int64_t start =
            std::min(FirstNeeded(pending.subspan(first, group)), row.length - width);
        table.windows.push_back(start);
        for (int64_t i = first; i < first + group; ++i) {
          fill(pending[i], start, picks[i], picks[lanes + i]);
        }
      }
    }
  }
  return table;
}

}  // namespace

WeighedShuffles WeighedShuffles::OfFloats(const ResizeFilter& filter, const RowLayout& row,
                                          int64_t lanes) {
  return Compile(filter, row, lanes, lanes, lanes,
                 [lanes](Lane& lane, int64_t start, int32_t& pick, int32_t& weight) {
                   if (lane.next() >= start + lanes) return;
                   pick = lane.next() - start;
                   weight = std::bit_cast<int32_t>(lane.Take());
                 });
}

WeighedShuffles WeighedShuffles::OfBytes(const ResizeFilter& filter, const RowLayout& row,
                                         int64_t lanes) {
  return Compile(filter, row, lanes, 4, kShuffleBytes,
                 [](Lane& lane, int64_t start, int32_t& picks, int32_t& weights) {
                   picks = kPickZeros;
                   for (const int shift : {0, 16}) {
                     if (lane.next() >= start + kShuffleBytes) return;
                     picks ^= (0x80 ^ (lane.next() - start)) << shift;
                     weights |= (lane.TakeFixed() & 0xffff) << shift;
                   }
                 });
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
