#include "clients/cli/commands/session.h"

#include <absl/strings/str_cat.h>

#include "clients/cli/commands/report.h"

namespace spotter::cli {
namespace {

std::chrono::milliseconds ToMilliseconds(double seconds) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

}  // namespace

absl::StatusOr<Session> OpenSession(const CommonArguments& common) {
  Client client({.server = common.server, .timeout = ToMilliseconds(common.timeout_seconds)});
  if (common.wait_seconds > 0) {
    const absl::Status up = client.WaitForServer(ToMilliseconds(common.wait_seconds));
    if (!up.ok()) return up;
  }
  absl::StatusOr<v1::ListModelsResponse> models = client.ListModels();
  if (!models.ok() && !absl::IsResourceExhausted(models.status())) return models.status();
  return Session{std::move(client), std::move(models)};
}

ExitCode ReportUnreachable(const CommonArguments& common, const absl::Status& cause) {
  // gRPC nests its causes, and the last is the plain one: "Connection refused".
  const absl::string_view message = cause.message();
  const size_t last = message.rfind(": ");
  PrintError(absl::StrCat("cannot reach a Spotter server at ", common.server, " (",
                          last == message.npos ? message : message.substr(last + 2),
                          "). Start spotter-server, or name another with --server."));
  return ExitCode::kUnreachable;
}

}  // namespace spotter::cli
