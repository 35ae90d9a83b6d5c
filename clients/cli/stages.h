#pragma once

#include <array>

#include "spotter/v1/detection.pb.h"

namespace spotter::cli {

inline constexpr std::array kStageNames = {"queue", "decode", "preprocess", "network",
                                           "postprocess"};

using StageTimes = std::array<double, kStageNames.size()>;

inline StageTimes StageMilliseconds(const v1::Timing& timing) {
  const auto ms = [](const auto& time) { return time.seconds() * 1e3 + time.nanos() / 1e6; };
  return {ms(timing.queue()), ms(timing.decode()), ms(timing.preprocess()), ms(timing.network()),
          ms(timing.postprocess())};
}

}  // namespace spotter::cli
