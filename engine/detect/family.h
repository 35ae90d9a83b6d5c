#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/detect/detection.h"
#include "engine/runtime/network.h"
#include "kernels/letterbox.h"

namespace spotter {

// What a family sees of a model when it decides whether that is one of its own.
struct Signature {
  struct Output {
    std::string name;
    Shape shape;  // Of F32.
  };

  Extent canvas;
  std::vector<Output> outputs;
  // Operators after the last convolutions that compute, rather than arrange or apply a sigmoid.
  // Exports with the same output shapes can differ in whether they decode their own boxes.
  std::set<std::string> tail_arithmetic;
};

// One frame's outputs, as the Signature lists them.
struct HeadInput {
  std::span<const float* const> outputs;
  Extent canvas;
  float min_score;
  cpu::Isa isa;
  cpu::Context& context;
};

// Reads the outputs of one model.
struct Head {
  int64_t classes = 0;
  // Adds each cell's best class that reaches min_score, with its box in canvas pixels.
  std::function<absl::Status(const HeadInput& input, std::vector<Detection>& candidates)> decode;
};

// A kind of detector: its publisher's pre-processing, and the meaning of its outputs.
struct Family {
  absl::string_view name;
  Normalization normalization;
  // The side of the input, where the file leaves it open.
  int64_t default_side;
  // Fails with the reason if the model is not of this family.
  absl::StatusOr<Head> (*match)(const Signature& signature);
};

// Defined in families/, and listed in family.cc.
Family SpotterFamily();
Family YoloxFamily();

struct Recognized {
  Family family;
  Extent input_size;
  // The network also runs on a smaller canvas, with outputs to match.
  bool any_canvas = false;
  Head head;
};

// With no `family` named, the model must fit exactly one.
absl::StatusOr<Recognized> Recognize(const Network& network, absl::string_view family);

// The plan for one canvas, as the letterbox kernel writes it.
absl::StatusOr<std::shared_ptr<const Plan>> PlanForCanvas(const Network& network, Extent canvas);

}  // namespace spotter
