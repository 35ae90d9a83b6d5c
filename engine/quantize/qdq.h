#pragma once

#include <span>
#include <string>

#include "engine/quantize/calibration.h"
#include "engine/quantize/layers.h"

namespace spotter::quantize {

// The file of `model` with these layers in int8, in ONNX's QDQ form: uint8 inputs with one scale,
// symmetric int8 weights with a scale per filter, and int32 biases.
std::string WriteQdq(onnx::ModelProto model, std::span<const Layer* const> layers,
                     const Calibration& calibration);

}  // namespace spotter::quantize
