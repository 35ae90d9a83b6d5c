#pragma once

namespace spotter::cli {

// From now on, SIGINT, SIGTERM and SIGHUP only ask the command to finish, and a closed pipe only
// fails a write. A second Ctrl-C ends it at once.
void CatchInterrupts();
bool Interrupted();

}  // namespace spotter::cli
