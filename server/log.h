#pragma once

namespace spotter::server {

// Sends the log to standard error, one line for each message whatever it holds.
void SetUpLog(bool as_json);

}  // namespace spotter::server
