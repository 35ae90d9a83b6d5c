#pragma once

#include <absl/status/statusor.h>

#include "clients/cli/commands/commands.h"
#include "clients/cpp/client.h"

namespace spotter::cli {

struct Session {
  Client client;
  absl::StatusOr<v1::ListModelsResponse> models;  // A busy server may refuse to list them.
};

// Connects, waiting as long as the arguments allow.
absl::StatusOr<Session> OpenSession(const CommonArguments& common);

// Tells the user that the server does not answer, or why else no session could be opened.
ExitCode ReportUnreachable(const CommonArguments& common, const absl::Status& cause);

}  // namespace spotter::cli
