#pragma once

#include <string>

namespace spotter::cli::video {

// A camera's address, fit to be shown: its scheme, host and port. Cameras take passwords before the
// host, in the path and in the query. A text that is not like an address is returned as it is.
std::string WithoutSecrets(const std::string& source);

// The same, but the name of a file that exists is never changed.
std::string Shown(const std::string& source);

}  // namespace spotter::cli::video
