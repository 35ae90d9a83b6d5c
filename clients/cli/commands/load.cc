#include <algorithm>
#include <iostream>
#include <utility>

#include <absl/strings/str_format.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/files.h"
#include "clients/cli/commands/interrupt.h"
#include "clients/cli/commands/pictures.h"
#include "clients/cli/commands/report.h"
#include "clients/cli/commands/session.h"
#include "clients/cli/commands/status_line.h"
#include "clients/cli/load/generator.h"
#include "clients/cli/load/page.h"

namespace spotter::cli {
namespace {

using load::Load;
using load::Pattern;

// Pictures are held in memory, so that no disk is measured.
constexpr size_t kMaxPictureBytes = size_t{256} << 20;
// For a server to show that it is still there.
constexpr std::chrono::seconds kSignOfLifeTime(5);

absl::Status ReadRequests(const std::vector<std::string>& files, v1::DetectRequest request,
                          load::Setup& setup, load::Run& run) {
  size_t bytes = 0;
  for (const std::string& file : files) {
    if (bytes >= kMaxPictureBytes) {
      PrintError(absl::StrFormat("warning: only the first %d pictures are used, which fill %d MiB",
                                 setup.requests.size(), bytes >> 20));
      break;
    }
    if (const auto read = ReadPicture(file, request); !read.ok()) return About(file, read.status());
    bytes += setup.requests.emplace_back(request).ByteSizeLong();
  }
  run.pictures = setup.requests.size();
  run.mean_request_bytes = bytes / run.pictures;
  return absl::OkStatus();
}

// Makes each connection, and finds a wrong model, option or picture before it is measured. Being
// busy is no fault.
absl::Status TryOut(const std::vector<std::string>& files, const load::Setup& setup,
                    load::Run& run) {
  for (size_t turn = 0; turn < std::max(setup.clients.size(), setup.requests.size()); ++turn) {
    const size_t picture = turn % setup.requests.size();
    const absl::StatusOr<v1::DetectResponse> reply =
        setup.clients[turn % setup.clients.size()].Detect(setup.requests[picture]);
    if (reply.ok()) run.model = reply->model();
    if (!reply.ok() && !absl::IsResourceExhausted(reply.status()))
      return About(files[picture], reply.status());
  }
  return absl::OkStatus();
}

// A step in which the server was lost says nothing of what it can hold. An outage that has ended
// passes only if --max-errors allows for it.
absl::Status CheckServerLasted(const load::Step& step, const load::Objectives& objectives,
                               const Client& client) {
  const auto outage = step.errors.find(absl::StatusCode::kUnavailable);
  if (outage != step.errors.end() && !(objectives.max_error_percent && step.misses.empty()))
    return absl::UnavailableError(outage->second.first_message);
  if (step.errors.empty()) return absl::OkStatus();
  const absl::Status answer = client.WaitForServer(kSignOfLifeTime);
  return absl::IsUnavailable(answer) ? answer : absl::OkStatus();
}

std::optional<Load> NextLoad(const LoadArguments& arguments, const std::vector<load::Step>& done) {
  const auto next_of = [&](Pattern pattern, const auto& amounts) -> std::optional<Load> {
    if (done.size() == amounts.size()) return std::nullopt;
    return Load{pattern, static_cast<double>(amounts[done.size()]), arguments.fps};
  };
  if (arguments.find_capacity) {
    const std::optional<int> cameras = load::NextCameraCount(done);
    if (!cameras) return std::nullopt;
    return Load{Pattern::kCameras, static_cast<double>(*cameras), arguments.fps};
  }
  if (!arguments.cameras.empty()) return next_of(Pattern::kCameras, arguments.cameras);
  if (!arguments.rate.empty()) return next_of(Pattern::kOpenLoop, arguments.rate);
  return next_of(Pattern::kClosedLoop,
                 arguments.concurrency.empty() ? std::vector{1} : arguments.concurrency);
}

std::string Status(const Load& load, const load::Tally& so_far, double seconds) {
  if (so_far.seconds == 0) return Describe(load) + ": warming up";
  return absl::StrFormat("%s: %.0f of %g s, %.1f results/s, p99 %.1f ms, %d skipped, %d failed",
                         Describe(load), so_far.seconds, seconds, so_far.Throughput(),
                         so_far.latency.Percentile(99), so_far.skipped, so_far.failed);
}

// An error if the run is not completed.
absl::Status RunSteps(const LoadArguments& arguments, bool json, load::Setup& setup,
                      load::Run& run) {
  StatusLine line;
  CatchInterrupts();
  while (const std::optional<Load> load = NextLoad(arguments, run.steps)) {
    load::Step step = RunStep(setup, *load, [&](const load::Tally& so_far) {
      line.Show(Status(*load, so_far, setup.seconds));
      return !Interrupted();
    });
    step.misses = Misses(arguments.objectives, step.total);
    if (!json) line.Print(ToTable(step));
    run.steps.push_back(std::move(step));
    if (Interrupted() || !std::cout) return absl::CancelledError("the run was cut short");
    absl::Status lasted =
        CheckServerLasted(run.steps.back(), arguments.objectives, setup.clients.front());
    if (!lasted.ok()) return lasted;
  }
  if (arguments.find_capacity) {
    run.capacity = Capacity(run.steps);
    run.passed = run.capacity > 0;
  } else {
    run.passed =
        std::ranges::all_of(run.steps, [](const load::Step& step) { return step.misses.empty(); });
  }
  return absl::OkStatus();
}

}  // namespace

ExitCode RunLoad(const CommonArguments& common, const LoadArguments& arguments) {
  const auto [files, errors] = ListPictures(arguments.files);
  if (!errors.empty()) return Conclude(common, absl::NotFoundError(errors.front()));
  const std::filesystem::path outputs[] = {arguments.report};
  const absl::Status safe = CheckNoInputIsReplaced(files, outputs, "--report");
  if (!safe.ok()) {
    PrintError(safe.message());
    return ExitCode::kUsage;
  }
  load::Run run = {.server = common.server, .objectives = arguments.objectives};
  load::Setup setup = {.warmup_seconds = arguments.warmup_seconds,
                       .seconds = arguments.seconds,
                       .timeout_seconds = common.timeout_seconds};
  absl::Status status = ReadRequests(files, arguments.request, setup, run);
  if (!status.ok()) return Conclude(common, status);
  const absl::StatusOr<Session> session = OpenSession(common);
  if (!session.ok()) return ReportUnreachable(common, session.status());
  for (int count = 0; count < arguments.connections; ++count)
    setup.clients.emplace_back(session->options);
  status = TryOut(files, setup, run);
  // Hours of measuring must not end in a report that cannot be written.
  if (status.ok() && !arguments.report.empty()) status = WriteFile(arguments.report, "");
  if (!status.ok()) return Conclude(common, status);

  const absl::Status completed = RunSteps(arguments, common.json, setup, run);
  if (common.json) std::cout << ToJson(run);
  if (!common.json && run.capacity) std::cout << CapacitySentence(run) << "\n";
  if (!arguments.report.empty()) status = WriteFile(arguments.report, ToHtml(run));
  status.Update(completed);
  if (!status.ok()) return Conclude(common, status);
  return run.passed ? ExitCode::kSuccess : ExitCode::kMissed;
}

}  // namespace spotter::cli
