#include <iostream>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/report.h"
#include "clients/cli/commands/session.h"

namespace spotter::cli {

ExitCode RunModels(const CommonArguments& common) {
  const absl::StatusOr<Session> session = OpenSession(common);
  if (!session.ok()) return ReportUnreachable(common, session.status());
  if (!session->models.ok()) return Conclude(common, session->models.status());
  for (const v1::Model& model : session->models->models()) {
    std::cout << (common.json ? ToJson(model) : ToTable(model));
  }
  return ExitCode::kSuccess;
}

}  // namespace spotter::cli
