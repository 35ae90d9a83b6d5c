#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>

#include <spdlog/spdlog.h>

#include "engine/detect/text.h"
#include "engine/device/accelerator.h"
#include "kernels/opencl/buffer.h"
#include "kernels/status.h"
#include "proto/token.h"
#include "server/core/address.h"
#include "server/core/backend.h"
#include "server/flags.h"
#include "server/grpc/server.h"
#include "server/http/deepstack.h"
#include "server/http/monitoring.h"
#include "server/http/page.h"
#include "server/http/server.h"
#include "server/log.h"

namespace spotter::server {
namespace {

// Names the flag in an error.
template <typename T>
absl::StatusOr<T> ForFlag(const char* flag, absl::StatusOr<T> result) {
  if (!result.ok()) return Within(flag, result.status());
  return result;
}

// Threads inherit the mask, so this comes before any is started.
sigset_t Block(std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// gRPC stops accepting connections for good once it runs out of descriptors.
void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void LogDeviceHealth(const absl::Status& health) {
  if (health.ok()) return spdlog::info("the OpenCL device is back in use");
  spdlog::error("the OpenCL device has failed, so the CPU takes over: {}",
                Printable(health.message()));
}

// Loading may take minutes on a GPU, and there is nothing to finish yet.
void ExitOnSignalUntil(const std::future<void>& loaded, const sigset_t& stop_signals) {
  constexpr timespec kAtOnce = {};
  while (loaded.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout) {
    if (sigtimedwait(&stop_signals, nullptr, &kAtOnce) > 0) _exit(EXIT_SUCCESS);
  }
}

absl::StatusOr<std::unique_ptr<ModelStore>> LoadModels(const Flags& flags,
                                                       const sigset_t& stop_signals,
                                                       DeviceChoice& device) {
  std::jthread watcher;
  std::promise<void> loading;  // Its end is the watcher's.
  watcher = std::jthread(ExitOnSignalUntil, loading.get_future(), stop_signals);
  SPOTTER_ASSIGN_OR_RETURN(
      device,
      ForFlag("--device", DeviceChoice::Named(flags.device, {flags.cache_dir, flags.limits.threads,
                                                             LogDeviceHealth})));
  SPOTTER_ASSIGN_OR_RETURN(const cpu::Isa isa,
                           ForFlag("--max-isa", cpu::BestIsaUpTo(flags.max_isa)));
  std::vector<DetectorOptions> models = flags.models;
  for (DetectorOptions& model : models) {
    model.isa = isa;
    model.exact = flags.exact;
    model.device = device;
  }
  return ModelStore::Load(std::move(models));
}

Limits LimitsFor(const ModelStore& models, Limits limits) {
  const auto is_on_cpu = [](const auto& detector) { return detector->backing().is_cpu; };
  // One batch runs while the next gathers.
  if (!std::ranges::all_of(models.current()->all(), is_on_cpu))
    limits.frames_on_device = opencl::kMaxFrames;
  return limits;
}

void LogModel(const Detector& detector, bool exact) {
  const ModelInfo& model = detector.info();
  const Backing backing = detector.backing();
  spdlog::info("model {}: family {}, {}x{}, {} labels, {}{}", model.name, model.family,
               model.input_width, model.input_height, model.labels.size(), backing.precision,
               exact ? ", exact" : "");
  spdlog::info("  family: {}", model.family_reason);
  spdlog::info("  pre-processing: {}", model.preprocessing);
  spdlog::info("  labels: {}", model.labels_source);
  spdlog::info("  defaults: min_score {}, max_overlap_iou {}, max_detections {}",
               model.thresholds.min_score, model.thresholds.max_overlap_iou,
               model.thresholds.max_detections);
  if (!model.device_reason.empty())
    spdlog::info("  runs on {}: {}", backing.device, model.device_reason);
}

void LogModels(const ModelStore& models, const Flags& flags) {
  const std::shared_ptr<const Registry> registry = models.current();
  for (const auto& detector : registry->all()) LogModel(*detector, flags.exact);
}

// The HTTP port has no TLS, and must not undo that of the gRPC port.
bool DetectsOverHttp(const Flags& flags) {
  return flags.http_detection == "auto" ? flags.tls.key.empty() : flags.http_detection == "on";
}

void LogSetup(const ModelStore& models, const Flags& flags, bool has_token) {
  LogModels(models, flags);
  spdlog::info("device {}, threads {}, queue {}", models.current()->all()[0]->backing().device,
               flags.limits.threads, flags.limits.max_queue);
  spdlog::info("access: {}, {}, detection over HTTP is {}",
               !flags.tls.client_ca.empty() ? "mutual TLS"
               : !flags.tls.key.empty()     ? "TLS"
                                            : "no TLS",
               has_token ? "a token" : "no token", DetectsOverHttp(flags) ? "on" : "off");
}

void Reload(ModelStore& models, const Flags& flags) {
  const absl::Status status = models.Reload();
  if (!status.ok()) {
    spdlog::error("reload failed, so the old models stay: {}", std::string(status.message()));
    return;
  }
  LogModels(models, flags);
  spdlog::info("reloaded");
}

// Loading may take seconds, during which a signal to stop must still be heard.
void KeepModelsFresh(const std::stop_token& stop, const sigset_t& hangup, const Flags& flags,
                     ModelStore& models) {
  const std::stop_callback wake(stop, [thread = pthread_self()] { pthread_kill(thread, SIGHUP); });
  constexpr timespec kInterval = {.tv_sec = 1};
  while (true) {
    const bool asked = sigtimedwait(&hangup, nullptr, &kInterval) == SIGHUP;
    if (stop.stop_requested()) return;
    if (asked || models.NeedsReload()) Reload(models, flags);
  }
}

// Meanwhile it hands free memory back: malloc would keep hundreds of MB after a burst of 4K frames.
void AwaitSignal(const sigset_t& signals, const Scheduler& scheduler) {
  constexpr timespec kTrimInterval = {.tv_sec = 5};
  while (sigtimedwait(&signals, nullptr, &kTrimInterval) < 0) {
    if (scheduler.load().idle_workers == scheduler.workers()) malloc_trim(0);
  }
}

// A stuck worker would never finish what it has.
void Drain(Backend& backend) {
  const std::future<void> drained =
      std::async(std::launch::async, [&] { backend.reception.Drain(); });
  while (drained.wait_for(std::chrono::seconds(1)) == std::future_status::timeout) {
    if (!backend.scheduler.HasStuckWorker()) continue;
    spdlog::error("a worker is stuck, so its request is lost");
    _exit(EXIT_FAILURE);
  }
}

void LogRenewal(const absl::Status& status) {
  if (status.ok()) return spdlog::info("the TLS files have been renewed");
  spdlog::error("the old TLS files stay in use: {}", std::string(status.message()));
}

HttpRoutes RoutesFor(const Flags& flags, const Address& address, const Backend& backend) {
  HttpRoutes routes = MonitoringRoutes(backend, address);
  routes.merge(DeepStackRoutes(backend, DetectsOverHttp(flags)));
  routes.merge(PageRoutes());
  return routes;
}

absl::Status Serve(const Flags& flags, DeviceChoice& device) {
  const sigset_t stop_signals = Block({SIGINT, SIGTERM});
  const sigset_t hangup = Block({SIGHUP});
  SPOTTER_ASSIGN_OR_RETURN(const Address grpc_address,
                           ForFlag("--grpc", ResolveAddress(flags.grpc)));
  SPOTTER_ASSIGN_OR_RETURN(const Address http_address,
                           ForFlag("--http", ResolveAddress(flags.http)));
  SPOTTER_ASSIGN_OR_RETURN(const std::string token, FindToken(flags.token_file));
  SPOTTER_ASSIGN_OR_RETURN(const auto models, LoadModels(flags, stop_signals, device));
  Backend backend(*models, LimitsFor(*models, flags.limits), token);

  Tls tls = flags.tls;
  tls.report_renewal = LogRenewal;
  // HTTP comes second, so that /readyz never answers before gRPC does.
  SPOTTER_ASSIGN_OR_RETURN(const auto grpc,
                           ForFlag("--grpc", GrpcServer::Start(grpc_address, tls, backend)));
  SPOTTER_ASSIGN_OR_RETURN(
      const auto http,
      ForFlag("--http",
              HttpServer::Start(http_address, RoutesFor(flags, http_address, backend), backend)));
  LogSetup(*models, flags, !token.empty());
  spdlog::info("ready: grpc {}, http {}", ToString(grpc->address()), ToString(http->address()));

  std::jthread reloader(KeepModelsFresh, hangup, std::cref(flags), std::ref(*models));
  AwaitSignal(stop_signals, backend.scheduler);
  reloader.request_stop();
  const Scheduler::Load load = backend.scheduler.load();
  spdlog::info("stopping; requests to finish: {}, streams: {}", load.admitted, load.streams);
  Drain(backend);
  // A reload may be waiting for it.
  if (device.accelerator) device.accelerator->Close();
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  const std::variant<Flags, int> parsed = ParseFlags(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;

  const Flags& flags = *std::get_if<Flags>(&parsed);
  SetUpLog(flags.log_format == "json");
  std::signal(SIGPIPE, SIG_IGN);  // The log's reader may go away.
  RaiseDescriptorLimit();

  DeviceChoice device;
  const absl::Status status = Serve(flags, device);
  if (!status.ok()) spdlog::error("{}", std::string(status.message()));
  const int exit_code = status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
  if (device.accelerator && !device.accelerator->Close()) _exit(exit_code);
  return exit_code;
}

}  // namespace
}  // namespace spotter::server

// NOLINTNEXTLINE(bugprone-exception-escape): only a faulty option table throws.
int main(int argc, char** argv) { return spotter::server::Main(argc, argv); }
