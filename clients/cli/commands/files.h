#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace spotter::cli {

// Reads a file or a pipe, giving up once it is too long for a request.
absl::StatusOr<std::string> ReadInputFile(const std::string& path);

// Makes the file's folder if it is missing.
absl::Status WriteFile(const std::filesystem::path& path, const std::string& bytes);

// The error names `option` as the one that asked for `outputs`.
absl::Status CheckNoInputIsReplaced(const std::vector<std::string>& files,
                                    std::span<const std::filesystem::path> outputs,
                                    const char* option);

// Where --draw `out` puts each of `files`. `out` is a picture's name for one file, and otherwise a
// folder. No two pictures get the same name, and none gets the name of an input.
absl::StatusOr<std::vector<std::filesystem::path>> NameDrawings(
    const std::vector<std::string>& files, const std::filesystem::path& out);

}  // namespace spotter::cli
