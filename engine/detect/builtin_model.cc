#include "engine/detect/builtin_model.h"

// As an array in C++, the megabytes would take minutes to compile.
asm(".pushsection .rodata\n"
    "kSpotterModelBegin: .incbin \"" SPOTTER_BUILTIN_MODEL
    "\"\n"
    "kSpotterModelEnd:\n"
    ".popsection");

extern "C" {
[[gnu::visibility("hidden")]] extern const char kSpotterModelBegin[];
[[gnu::visibility("hidden")]] extern const char kSpotterModelEnd[];
}

namespace spotter {

absl::string_view BuiltinModel() {
  return {kSpotterModelBegin, static_cast<size_t>(kSpotterModelEnd - kSpotterModelBegin)};
}

}  // namespace spotter
