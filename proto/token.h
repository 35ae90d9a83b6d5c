#pragma once

// The bearer token, as the server and its clients find it and as it travels.

#include <filesystem>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace spotter {

inline constexpr char kTokenHeader[] = "authorization";
inline constexpr absl::string_view kTokenScheme = "Bearer ";

// From `file`, or if none is named from $SPOTTER_TOKEN, without the space around it. Empty if there
// is neither. One that is there but blank is an error, as a lost secret must not open a server.
absl::StatusOr<std::string> FindToken(const std::filesystem::path& file);

// A header can carry it.
absl::Status CheckToken(absl::string_view token);

}  // namespace spotter
