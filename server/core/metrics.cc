#include "server/core/metrics.h"

#include <array>
#include <atomic>

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "engine/device/accelerator.h"
#include "server/core/process_usage.h"
#include "server/core/source_metrics.h"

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
  SourceMetrics sources{registry};
  std::atomic<int64_t> buffered_bytes = 0;
  const std::chrono::duration<double> started_at =
      std::chrono::system_clock::now().time_since_epoch();
};

Metrics::Metrics(const Scheduler& scheduler, const ModelStore& models)
    : scheduler_(scheduler), models_(models), series_(std::make_unique<Series>()) {}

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

void Metrics::RecordFrame(const v1::FrameInfo& frame, FrameOutcome outcome) {
  series_->sources.Record(frame, outcome);
}

void Metrics::SetBufferedBytes(int64_t bytes) { series_->buffered_bytes = bytes; }

std::string Metrics::Render() const {
  using enum prometheus::MetricType;
  std::vector<prometheus::MetricFamily> families = series_->registry.Collect();
  // These are kept elsewhere, and only read here.
  const auto add = [&](prometheus::MetricType type, const char* name, const char* help, auto value,
                       std::vector<prometheus::ClientMetric::Label> labels = {}) {
    const auto real = static_cast<double>(value);
    families.push_back({name, help, type, {{std::move(labels), {real}, {real}}}});
  };
  const Scheduler::Load load = scheduler_.load();
  add(Gauge, "spotter_queue_depth", "Requests and streams waiting for a worker.", load.queued);
  add(Gauge, "spotter_requests_in_flight", "Requests being received, waiting or running.",
      load.admitted);
  add(Gauge, "spotter_request_capacity", "Requests in flight at which more are refused.",
      scheduler_.capacity());
  add(Gauge, "spotter_streams", "Open streams.", load.streams);
  add(Gauge, "spotter_buffered_bytes", "Requests and frames that are waiting or running.",
      series_->buffered_bytes.load());
  add(Gauge, "spotter_threads", "Threads that compute.", scheduler_.limits().threads);
  add(Counter, "spotter_model_reloads_total", "Reloads that replaced the models.",
      models_.reloads());
  add(Counter, "spotter_model_reload_failures_total", "Reloads that kept the old models.",
      models_.failed_reloads());
  add(Gauge, "spotter_build_info", "The server's version.", 1, {{"version", SPOTTER_VERSION}});
  add(Gauge, "spotter_device_info", "What the first model runs on.", 1,
      {{"device", models_.current()->all()[0]->backing().device}});
  const device::Accelerator* accelerator = models_.device().accelerator.get();
  const auto counts =
      accelerator != nullptr ? accelerator->counts() : device::Accelerator::Counts();
  add(Gauge, "spotter_device_up", "0 while an OpenCL device has failed or hangs.",
      accelerator == nullptr || accelerator->health().ok());
  add(Counter, "spotter_device_frames_total", "Pictures and tiles run on an OpenCL device.",
      counts.frames);
  add(Counter, "spotter_device_batches_total", "Batches that those were run in.", counts.batches);
  add(Counter, "spotter_device_fallbacks_total", "Those meant for it that the CPU ran instead.",
      counts.fallbacks);
  const ProcessUsage usage = MeasureProcess();
  add(Counter, "process_cpu_seconds_total", "User and system CPU time.", usage.cpu_seconds);
  add(Gauge, "process_resident_memory_bytes", "Resident memory.", usage.resident_bytes);
  add(Gauge, "process_open_fds", "Open file descriptors.", usage.open_descriptors);
  add(Gauge, "process_start_time_seconds", "When the server started, since the Unix epoch.",
      series_->started_at.count());
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace spotter::server
