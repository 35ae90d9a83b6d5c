#include "server/core/source_metrics.h"

#include <algorithm>

#include "engine/detect/text.h"

namespace spotter::server {
namespace {

constexpr size_t kMaxSources = 100;
constexpr size_t kMaxNameBytes = 128;
constexpr char kOthers[] = "(other)";
// A source that has been silent for this long gives up its series to a new one.
constexpr std::chrono::hours kForgetAfter{1};

prometheus::Family<prometheus::Counter>& AddCounters(prometheus::Registry& registry,
                                                     const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

// A camera's clock may be ahead of ours.
double SecondsSince(const google::protobuf::Timestamp& time) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  return std::max(now.count() - static_cast<double>(time.seconds()) - time.nanos() / 1e9, 0.0);
}

}  // namespace

SourceMetrics::SourceMetrics(prometheus::Registry& registry)
    : frames_(AddCounters(registry, "spotter_source_frames_total",
                          "Frames answered, whatever the outcome.")),
      skips_(
          AddCounters(registry, "spotter_source_skips_total", "Frames that a newer one replaced.")),
      errors_(AddCounters(registry, "spotter_source_errors_total", "Frames that failed.")),
      ages_(prometheus::BuildHistogram()
                .Name("spotter_source_frame_age_seconds")
                .Help("Time from a frame's capture to its result.")
                .Register(registry)),
      others_(Add(kOthers)) {}

SourceMetrics::Source SourceMetrics::Add(const std::string& name) {
  const prometheus::Labels labels = {{"source", name}};
  const prometheus::Histogram::BucketBoundaries buckets = {0.01, 0.025, 0.05, 0.1, 0.25,
                                                           0.5,  1,     2.5,  10};
  return {frames_.Add(labels), skips_.Add(labels), errors_.Add(labels), ages_.Add(labels, buckets)};
}

SourceMetrics::Source& SourceMetrics::Find(const std::string& name) {
  if (const auto found = sources_.find(name); found != sources_.end()) return found->second;
  if (name == kOthers) return others_;
  if (sources_.size() == kMaxSources) {
    const auto stalest = std::ranges::min_element(
        sources_, {}, [](const auto& entry) { return entry.second.seen_at; });
    const Source& old = stalest->second;
    if (Clock::now() - old.seen_at < kForgetAfter) return others_;
    frames_.Remove(&old.frames);
    skips_.Remove(&old.skips);
    errors_.Remove(&old.errors);
    ages_.Remove(&old.age);
    sources_.erase(stalest);
  }
  return sources_.emplace(name, Add(name)).first->second;
}

void SourceMetrics::Record(const v1::FrameInfo& frame, FrameOutcome outcome) {
  const std::string name = Printable(absl::string_view(frame.source()).substr(0, kMaxNameBytes));
  const std::lock_guard lock(mutex_);
  Source& source = Find(name);
  source.seen_at = Clock::now();
  source.frames.Increment();
  if (outcome == FrameOutcome::kSkipped) source.skips.Increment();
  if (outcome == FrameOutcome::kFailed) source.errors.Increment();
  if (outcome == FrameOutcome::kDetected && frame.has_capture_time())
    source.age.Observe(SecondsSince(frame.capture_time()));
}

}  // namespace spotter::server
