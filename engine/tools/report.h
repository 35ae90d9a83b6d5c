#pragma once

#include <string>

#include <absl/strings/string_view.h>
#include <nlohmann/json.hpp>

namespace spotter::tools {

using Json = nlohmann::ordered_json;

// On one line of standard output, in ASCII.
void PrintJson(const Json& json);

// On standard error.
void PrintMessage(absl::string_view message);

}  // namespace spotter::tools
