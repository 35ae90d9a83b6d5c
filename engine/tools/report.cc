#include "engine/tools/report.h"

#include <iostream>

#include "engine/detect/text.h"

namespace spotter::tools {

void PrintJson(const Json& json) {
  std::cout << json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) << '\n';
}

void PrintMessage(absl::string_view message) {
  std::cerr << "spotter-model: " + Printable(message) + "\n";
}

}  // namespace spotter::tools
