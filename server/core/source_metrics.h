#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "server/core/metrics.h"

namespace spotter::server {

// The series of each camera. Clients choose the names, so only so many get series of their own.
// Thread-safe.
class SourceMetrics {
 public:
  explicit SourceMetrics(prometheus::Registry& registry);

  void Record(const v1::FrameInfo& frame, FrameOutcome outcome);

 private:
  using Clock = std::chrono::steady_clock;

  struct Source {
    prometheus::Counter& frames;
    prometheus::Counter& skips;
    prometheus::Counter& errors;
    prometheus::Histogram& age;
    Clock::time_point seen_at;
  };

  Source Add(const std::string& name);
  Source& Find(const std::string& name);

  prometheus::Family<prometheus::Counter>& frames_;
  prometheus::Family<prometheus::Counter>& skips_;
  prometheus::Family<prometheus::Counter>& errors_;
  prometheus::Family<prometheus::Histogram>& ages_;

  std::mutex mutex_;
  std::map<std::string, Source> sources_;
  Source others_;
};

}  // namespace spotter::server
