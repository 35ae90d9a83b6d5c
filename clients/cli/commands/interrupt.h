#pragma once

namespace spotter::cli {

// From now on, SIGINT and SIGTERM only ask the command to finish. A second Ctrl-C ends it at once.
void CatchInterrupts();
bool Interrupted();

}  // namespace spotter::cli
