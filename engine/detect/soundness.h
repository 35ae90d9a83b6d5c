#pragma once

#include "engine/detect/head.h"
#include "engine/detect/signature.h"

namespace spotter {

// Fails for a model that would see nothing, or nonsense, and never say why.
absl::Status CheckSound(const Signature& model, const Head& head);

}  // namespace spotter
