#include "server/core/metrics.h"

#include <array>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace spotter::server {
namespace {

constexpr int kStatusCodes = static_cast<int>(absl::StatusCode::kUnauthenticated) + 1;

// Densest from 1 to 100 ms, where detectors run.
prometheus::Histogram::BucketBoundaries Buckets() {
  return {0.0001, 0.00025, 0.0005, 0.001, 0.0015, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.02,
          0.03,   0.05,    0.075,  0.1,   0.15,   0.25,  0.5,   1,     2.5,    5,    10};
}

void Observe(prometheus::Histogram& histogram, std::chrono::duration<double> time) {
  histogram.Observe(time.count());
}

}  // namespace

struct Metrics::Series {
  Series() {
    auto& family = prometheus::BuildCounter()
                       .Name("spotter_requests_total")
                       .Help("Detection requests, by status code.")
                       .Register(registry);
    for (int code = 0; code < kStatusCodes; ++code) {
      requests.at(code) =
          &family.Add({{"code", absl::StatusCodeToString(static_cast<absl::StatusCode>(code))}});
    }
  }

  prometheus::Gauge& AddGauge(const char* name, const char* help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add({});
  }
  prometheus::Family<prometheus::Histogram>& AddHistograms(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }
  prometheus::Histogram& AddStage(const char* stage) {
    return stages.Add({{"stage", stage}}, Buckets());
  }

  prometheus::Registry registry;
  std::array<prometheus::Counter*, kStatusCodes> requests{};
  prometheus::Histogram& duration =
      AddHistograms("spotter_request_duration_seconds",
                    "Time from the arrival of a successful request to its reply.")
          .Add({}, Buckets());
  prometheus::Family<prometheus::Histogram>& stages = AddHistograms(
      "spotter_stage_duration_seconds", "Time that successful requests spent in each stage.");
  prometheus::Histogram& queue = AddStage("queue");
  prometheus::Histogram& decode = AddStage("decode");
  prometheus::Histogram& preprocess = AddStage("preprocess");
  prometheus::Histogram& network = AddStage("network");
  prometheus::Histogram& postprocess = AddStage("postprocess");
  prometheus::Gauge& queue_depth =
      AddGauge("spotter_queue_depth", "Requests waiting for a worker.");
  prometheus::Gauge& in_flight =
      AddGauge("spotter_requests_in_flight", "Requests being received, waiting or running.");
  prometheus::Gauge& capacity =
      AddGauge("spotter_request_capacity", "Requests in flight at which more are refused.");
};

Metrics::Metrics(const Scheduler& scheduler)
    : scheduler_(scheduler), series_(std::make_unique<Series>()) {
  series_->capacity.Set(scheduler.capacity());
}

Metrics::~Metrics() = default;

void Metrics::RecordRequest(absl::StatusCode code, std::chrono::nanoseconds duration) {
  series_->requests.at(static_cast<int>(code))->Increment();
  if (code == absl::StatusCode::kOk) Observe(series_->duration, duration);
}

void Metrics::RecordStages(std::chrono::nanoseconds queued, const StageTimes& times) {
  Observe(series_->queue, queued);
  Observe(series_->decode, times.decode);
  Observe(series_->preprocess, times.preprocess);
  Observe(series_->network, times.network);
  Observe(series_->postprocess, times.postprocess);
}

std::string Metrics::Render() const {
  const Scheduler::Load load = scheduler_.load();
  series_->queue_depth.Set(load.queued);
  series_->in_flight.Set(load.admitted);
  return prometheus::TextSerializer().Serialize(series_->registry.Collect());
}

}  // namespace spotter::server
