#pragma once

#include "engine/detect/head.h"
#include "engine/detect/signature.h"

namespace spotter {

// Fails for a model that would see nothing, or nonsense, and never say why. The code is DataLoss if
// the model is broken, and not merely read the wrong way.
absl::Status CheckSound(const Signature& model, const Head& head);

}  // namespace spotter
