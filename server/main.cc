#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include <google/protobuf/stubs/logging.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "kernels/status.h"
#include "server/core/address.h"
#include "server/core/backend.h"
#include "server/flags.h"
#include "server/grpc/server.h"
#include "server/http/monitoring.h"
#include "server/http/server.h"

namespace spotter::server {
namespace {

// Names the flag in an error.
template <typename T>
absl::StatusOr<T> ForFlag(const char* flag, absl::StatusOr<T> result) {
  if (!result.ok()) return Within(flag, result.status());
  return result;
}

// Threads inherit the mask, so this comes before any is started.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Meanwhile it hands free memory back: malloc would keep hundreds of MB after a burst of 4K frames.
void AwaitSignal(const sigset_t& signals, const Scheduler& scheduler) {
  constexpr timespec kTrimInterval = {.tv_sec = 5};
  while (sigtimedwait(&signals, nullptr, &kTrimInterval) < 0) {
    if (scheduler.load().admitted == 0) malloc_trim(0);
  }
}

// gRPC cannot close a connection that is stuck in a write to a frozen client, and waits for it.
void ExitSoonAtTheLatest() {
  std::signal(SIGALRM, [](int) { _exit(EXIT_SUCCESS); });
  alarm(2);
}

// gRPC stops accepting connections for good once it runs out of descriptors.
void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::StatusOr<Registry> LoadModels(const Flags& flags) {
  if (flags.device != "cpu" && flags.device != "auto") {
    return Unsupported("--device: models cannot run on \"", flags.device, "\"; use cpu or auto");
  }
  SPOTTER_ASSIGN_OR_RETURN(const cpu::Isa isa,
                           ForFlag("--max-isa", cpu::BestIsaUpTo(flags.max_isa)));
  std::vector<DetectorOptions> models = flags.models;
  for (DetectorOptions& model : models) {
    model.isa = isa;
    model.exact = flags.exact;
  }
  return Registry::Load(models);
}

void LogModel(const ModelInfo& model, bool exact) {
  spdlog::info("model {}: family {}, {}x{}, {} labels, {}{}", model.name, model.family,
               model.input_width, model.input_height, model.labels.size(), model.precision,
               exact ? ", exact" : "");
  spdlog::info("  family: {}", model.family_reason);
  spdlog::info("  pre-processing: {}", model.preprocessing);
  spdlog::info("  labels: {}", model.labels_source);
  spdlog::info("  defaults: min_score {}, max_overlap_iou {}, max_detections {}",
               model.thresholds.min_score, model.thresholds.max_overlap_iou,
               model.thresholds.max_detections);
}

void LogSetup(const Registry& registry, const Flags& flags) {
  for (const auto& detector : registry.all()) LogModel(detector->info(), flags.exact);
  spdlog::info("device {}, threads {}, queue {}", registry.all()[0]->info().device, flags.threads,
               flags.max_queue);
}

absl::Status Serve(const Flags& flags) {
  SPOTTER_ASSIGN_OR_RETURN(const Address grpc_address,
                           ForFlag("--grpc", ResolveAddress(flags.grpc)));
  SPOTTER_ASSIGN_OR_RETURN(const Address http_address,
                           ForFlag("--http", ResolveAddress(flags.http)));
  const sigset_t stop_signals = BlockStopSignals();
  SPOTTER_ASSIGN_OR_RETURN(const Registry registry, LoadModels(flags));
  Backend backend(registry, flags.threads, flags.max_queue);

  // HTTP comes second, so that /readyz never answers before gRPC does.
  SPOTTER_ASSIGN_OR_RETURN(const auto grpc,
                           ForFlag("--grpc", GrpcServer::Start(grpc_address, backend)));
  SPOTTER_ASSIGN_OR_RETURN(
      const auto http,
      ForFlag("--http", HttpServer::Start(http_address, MonitoringRoutes(backend))));
  LogSetup(registry, flags);
  spdlog::info("ready: grpc {}, http {}", ToString(grpc->address()), ToString(http->address()));

  AwaitSignal(stop_signals, backend.scheduler);
  spdlog::info("stopping; requests to finish: {}", backend.scheduler.load().admitted);
  grpc->Drain();
  ExitSoonAtTheLatest();
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  const std::variant<Flags, int> parsed = ParseFlags(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;

  spdlog::set_default_logger(spdlog::stderr_color_mt("spotter"));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$ %v");
  // A malformed request is its sender's news, and must not fill the log.
  const google::protobuf::LogSilencer silencer;
  std::signal(SIGPIPE, SIG_IGN);  // The log's reader may go away.
  RaiseDescriptorLimit();

  const absl::Status status = Serve(*std::get_if<Flags>(&parsed));
  alarm(0);  // Everything has closed in time.
  if (!status.ok()) spdlog::error("{}", std::string(status.message()));
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace spotter::server

int main(int argc, char** argv) { return spotter::server::Main(argc, argv); }
