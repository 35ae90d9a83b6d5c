#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace spotter {

// COCO's names for 80 classes, and otherwise class_0, class_1 and so on.
std::vector<std::string> UsualLabels(int64_t classes);

}  // namespace spotter
