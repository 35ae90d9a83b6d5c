#pragma once

#include <limits>

namespace spotter {

// A function of one value, applied alone or at the end of another operator.
struct Activation {
  enum class Kind {
    kNone,
    kClamp,        // min(max(x, alpha), beta)
    kLeakyRelu,    // x < 0 ? alpha * x : x
    kSigmoid,      // 1 / (1 + exp(-x))
    kSilu,         // x * sigmoid(x)
    kHardSigmoid,  // clamp(alpha * x + beta, 0, 1)
    kHardSwish,    // x * hard_sigmoid(x)
    kMish,         // x * tanh(log(1 + exp(x)))
    kGelu,         // x * (1 + erf(x / sqrt(2))) / 2
  };

  static constexpr Activation Relu() {
    return {Kind::kClamp, 0, std::numeric_limits<float>::infinity()};
  }

  bool operator==(const Activation&) const = default;

  Kind kind = Kind::kNone;
  float alpha = 0;
  float beta = 0;
};

// Where a second tensor is added to an operator's result.
enum class Residual { kNone, kBeforeActivation, kAfterActivation };

}  // namespace spotter
