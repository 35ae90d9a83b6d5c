#include "clients/cli/commands/session.h"

#include <absl/strings/str_cat.h>

#include "clients/cli/commands/files.h"
#include "clients/cli/commands/report.h"
#include "clients/cli/video/address.h"
#include "proto/token.h"

namespace spotter::cli {
namespace {

std::chrono::milliseconds ToMilliseconds(double seconds) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

absl::StatusOr<ClientOptions> OptionsFrom(const CommonArguments& common) {
  const absl::StatusOr<std::string> token = FindToken(common.token_file);
  if (!token.ok()) return absl::InvalidArgumentError(token.status().message());
  ClientOptions options = {.server = common.server,
                           .timeout = ToMilliseconds(common.timeout_seconds),
                           .retry_time = ToMilliseconds(common.retry_seconds),
                           .token = *token};
  if (!common.tls && common.tls_ca.empty() && common.tls_cert.empty()) return options;
  ClientTls& tls = options.tls.emplace();
  for (const auto& [file, pem] : {std::pair(common.tls_ca, &tls.ca),
                                  {common.tls_cert, &tls.certificate},
                                  {common.tls_key, &tls.key}}) {
    if (file.empty()) continue;
    const absl::StatusOr<std::string> text = ReadInputFile(file);
    if (!text.ok())
      return absl::InvalidArgumentError(absl::StrCat(file, ": ", text.status().message()));
    if (!text->contains("-----BEGIN "))
      return absl::InvalidArgumentError(absl::StrCat(file, " is not a PEM file"));
    *pem = *text;
  }
  return options;
}

bool IsOfTheServer(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsUnauthenticated(status);
}

}  // namespace

absl::StatusOr<Session> OpenSession(const CommonArguments& common) {
  absl::StatusOr<ClientOptions> options = OptionsFrom(common);
  if (!options.ok()) return options.status();
  Client client(*options);
  if (common.wait_seconds > 0) {
    absl::Status up = client.WaitForServer(ToMilliseconds(common.wait_seconds));
    if (!up.ok()) return up;
  }
  absl::StatusOr<v1::ListModelsResponse> models = client.ListModels();
  if (!models.ok() && !absl::IsResourceExhausted(models.status())) return models.status();
  return Session{*std::move(options), std::move(client), std::move(models)};
}

std::string PlainCause(const absl::Status& status) {
  const absl::string_view message = status.message();
  const size_t last = message.rfind(": ");
  return std::string(last == message.npos ? message : message.substr(last + 2));
}

ExitCode ReportUnreachable(const CommonArguments& common, const absl::Status& cause) {
  if (absl::IsInvalidArgument(cause)) {
    PrintError(cause.message());
    return ExitCode::kUsage;
  }
  if (absl::IsUnauthenticated(cause)) {
    PrintError(absl::StrCat("the server at ", common.server,
                            " needs the right token. Give it with --token-file or SPOTTER_TOKEN."));
    return ExitCode::kUnreachable;
  }
  PrintError(absl::StrCat("cannot reach a Spotter server at ", common.server, " (",
                          PlainCause(cause),
                          "). Start spotter-server, or name another with --server."));
  return ExitCode::kUnreachable;
}

ExitCode Conclude(const CommonArguments& common, const absl::Status& status) {
  if (status.ok()) return ExitCode::kSuccess;
  if (IsOfTheServer(status)) return ReportUnreachable(common, status);
  PrintError(status.message());
  return ExitCode::kFailure;
}

absl::Status About(const std::string& file, const absl::Status& status) {
  if (IsOfTheServer(status)) return status;
  return {status.code(), absl::StrCat(video::Shown(file), ": ", status.message())};
}

}  // namespace spotter::cli
