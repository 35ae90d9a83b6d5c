#pragma once

#include <chrono>
#include <thread>

#include <absl/status/statusor.h>

#include "clients/cli/commands/commands.h"
#include "clients/cpp/client.h"

namespace spotter::cli {

struct Session {
  ClientOptions options;
  Client client;
  absl::StatusOr<v1::ListModelsResponse> models;  // A busy server may refuse to list them.
};

// Connects, waiting as long as the arguments allow.
absl::StatusOr<Session> OpenSession(const CommonArguments& common);

// A long run outlasts the moments when other clients fill the server.
template <typename Call>
auto WhileBusy(const CommonArguments& common, Call call) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(common.timeout_seconds);
  auto reply = call();
  while (absl::IsResourceExhausted(reply.status()) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    reply = call();
  }
  return reply;
}

// gRPC nests its causes, and the last is the plain one: "Connection refused".
std::string PlainCause(const absl::Status& status);

// Tells the user that the server does not answer, or why else no session could be opened.
ExitCode ReportUnreachable(const CommonArguments& common, const absl::Status& cause);

// Tells the user of an error, if `status` is one.
ExitCode Conclude(const CommonArguments& common, const absl::Status& status);

// Puts a file's name before an error, unless that is the server's.
absl::Status About(const std::string& file, const absl::Status& status);

}  // namespace spotter::cli
