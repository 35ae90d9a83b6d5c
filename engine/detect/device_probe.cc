#include "engine/detect/device_probe.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>

#include "kernels/status.h"

namespace spotter {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kTimedRuns = 5;
constexpr std::chrono::milliseconds kTimeForRuns(300);

struct Measure {
  absl::string_view name;
  float (*of)(const Detection&);
  double tolerance;
};

// Rounding moves these by a small part of their tolerances, and a faulty kernel by a multiple.
constexpr Measure kMeasures[] = {
    {"scores", [](const Detection& found) { return found.score + 1e-4f; }, 0.25},
    {"places", [](const Detection& found) { return found.box.x_max + found.box.y_max; }, 0.05},
    {"widths", [](const Detection& found) { return found.box.x_max - found.box.x_min; }, 0.05},
    {"heights", [](const Detection& found) { return found.box.y_max - found.box.y_min; }, 0.05}};

// Sorted, since rounding may change the order in which a graph selects its rows.
std::vector<float> Sorted(std::span<const Detection> candidates, const Measure& measure) {
  std::vector<float> values(candidates.size());
  std::ranges::transform(candidates, values.begin(), measure.of);
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  std::ranges::sort(values, std::greater());
  return values;
}

absl::Status Compare(std::span<const Detection> expected, std::span<const Detection> found) {
  // A graph's own NMS may keep a box more or less, and then only the scores can be paired.
  const bool is_paired = expected.size() == found.size();
  if (std::abs(std::ssize(expected) - std::ssize(found)) > 2 + std::ssize(expected) / 4) {
    return absl::DataLossError(
        absl::StrCat("it gives ", found.size(), " boxes, where the CPU gives ", expected.size()));
  }
  for (const Measure& measure : std::span(kMeasures).first(is_paired ? std::size(kMeasures) : 1)) {
    const std::vector<float> wanted = Sorted(expected, measure);
    std::vector<float> got = Sorted(found, measure);
    got.resize(is_paired ? wanted.size() : std::min(got.size(), wanted.size()));
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      error += std::abs(got[i] - wanted[i]);
      size += std::abs(wanted[i]);
    }
    if (error > measure.tolerance * size) {
      return absl::DataLossError(absl::StrFormat("its %s differ from the CPU's by %.0f%%",
                                                 measure.name, 100 * error / size));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::chrono::nanoseconds> LeastTime(DeviceProbe::Finder find, float min_score) {
  Clock::duration least = Clock::duration::max();
  const Clock::time_point end = Clock::now() + kTimeForRuns;
  for (int run = 0; run == 0 || (run < kTimedRuns && Clock::now() < end); ++run) {
    const Clock::time_point start = Clock::now();
    SPOTTER_RETURN_IF_ERROR(find(min_score).status());
    least = std::min(least, Clock::now() - start);
  }
  return least;
}

}  // namespace

RawPicture DeviceProbe::Picture(std::vector<uint8_t>& memory) {
  constexpr int kWidth = 1280;
  constexpr int kHeight = 720;
  memory.clear();
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      const int across = x % 320 - 160;
      const int down = y % 360 - 180;
      const bool in_disc = across * across + down * down / (1 + x / 640) < 3000 + 8 * x;
      const int shade = (x / 40 + y / 60) % 2 * 40;
      for (const int level : {x / 6, y / 4, (x + y) / 10})
        memory.push_back(static_cast<uint8_t>(in_disc ? 255 - level : level + shade));
    }
  }
  return {.format = PixelFormat::kRgb, .width = kWidth, .height = kHeight, .data = memory};
}

absl::StatusOr<DeviceProbe> DeviceProbe::Run(Finder on_cpu, Finder on_device,
                                             float usual_min_score) {
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Detection> expected, on_cpu(0));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Detection> found, on_device(0));
  SPOTTER_RETURN_IF_ERROR(Compare(expected, found));
  DeviceProbe probe{};
  SPOTTER_ASSIGN_OR_RETURN(probe.cpu_time, LeastTime(on_cpu, usual_min_score));
  SPOTTER_ASSIGN_OR_RETURN(probe.device_time, LeastTime(on_device, usual_min_score));
  return probe;
}

}  // namespace spotter
