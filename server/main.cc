#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include <spdlog/spdlog.h>

#include "kernels/status.h"
#include "proto/token.h"
#include "server/core/address.h"
#include "server/core/backend.h"
#include "server/flags.h"
#include "server/grpc/server.h"
#include "server/http/monitoring.h"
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
sigset_t BlockSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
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

absl::StatusOr<std::unique_ptr<ModelStore>> LoadModels(const Flags& flags) {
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
  return ModelStore::Load(std::move(models));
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

void LogModels(const ModelStore& models, const Flags& flags) {
  const std::shared_ptr<const Registry> registry = models.current();
  for (const auto& detector : registry->all()) LogModel(detector->info(), flags.exact);
}

void LogSetup(const ModelStore& models, const Flags& flags, bool has_token) {
  LogModels(models, flags);
  spdlog::info("device {}, threads {}, queue {}", models.current()->all()[0]->info().device,
               flags.limits.threads, flags.limits.max_queue);
  spdlog::info("access: {}, {}",
               !flags.tls.client_ca.empty() ? "mutual TLS"
               : !flags.tls.key.empty()     ? "TLS"
                                            : "no TLS",
               has_token ? "a token" : "no token");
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

// Looks after the server until it is told to stop.
void Tend(const sigset_t& signals, const Flags& flags, ModelStore& models,
          const Scheduler& scheduler) {
  constexpr timespec kInterval = {.tv_sec = 1};
  constexpr int kIntervalsPerTrim = 5;
  for (int64_t round = 1;; ++round) {
    const int signal = sigtimedwait(&signals, nullptr, &kInterval);
    if (signal == SIGINT || signal == SIGTERM) return;
    if (signal == SIGHUP || models.FilesHaveChanged()) Reload(models, flags);
    // malloc would keep hundreds of MB after a burst of 4K frames.
    if (round % kIntervalsPerTrim == 0 && scheduler.load().idle_workers == flags.limits.threads)
      malloc_trim(0);
  }
}

absl::Status Serve(const Flags& flags) {
  const sigset_t signals = BlockSignals();
  SPOTTER_ASSIGN_OR_RETURN(const Address grpc_address,
                           ForFlag("--grpc", ResolveAddress(flags.grpc)));
  SPOTTER_ASSIGN_OR_RETURN(const Address http_address,
                           ForFlag("--http", ResolveAddress(flags.http)));
  SPOTTER_ASSIGN_OR_RETURN(const std::string token, FindToken(flags.token_file));
  SPOTTER_ASSIGN_OR_RETURN(const auto models, LoadModels(flags));
  Backend backend(*models, flags.limits, token);

  // HTTP comes second, so that /readyz never answers before gRPC does.
  SPOTTER_ASSIGN_OR_RETURN(const auto grpc,
                           ForFlag("--grpc", GrpcServer::Start(grpc_address, flags.tls, backend)));
  SPOTTER_ASSIGN_OR_RETURN(
      const auto http,
      ForFlag("--http", HttpServer::Start(http_address, MonitoringRoutes(backend))));
  LogSetup(*models, flags, !token.empty());
  spdlog::info("ready: grpc {}, http {}", ToString(grpc->address()), ToString(http->address()));

  Tend(signals, flags, *models, backend.scheduler);
  const Scheduler::Load load = backend.scheduler.load();
  spdlog::info("stopping; requests to finish: {}, streams: {}", load.admitted, load.streams);
  grpc->Drain();
  ExitSoonAtTheLatest();
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  const std::variant<Flags, int> parsed = ParseFlags(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;

  const Flags& flags = *std::get_if<Flags>(&parsed);
  SetUpLog(flags.log_format == "json");
  std::signal(SIGPIPE, SIG_IGN);  // The log's reader may go away.
  RaiseDescriptorLimit();

  const absl::Status status = Serve(flags);
  alarm(0);  // Everything has closed in time.
  if (!status.ok()) spdlog::error("{}", std::string(status.message()));
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace spotter::server

int main(int argc, char** argv) { return spotter::server::Main(argc, argv); }
