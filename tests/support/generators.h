#pragma once

// RapidCheck draws that several kernels' properties share. Call them inside rc::check.

#include <rapidcheck.h>

#include "kernels/activation.h"
#include "kernels/tensor.h"

namespace spotter::test {

// Uniform from low to high inclusive, from the first case on.
inline int64_t Draw(int64_t low, int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

inline Extent DrawExtent(int64_t low, int64_t high) { return {Draw(low, high), Draw(low, high)}; }

inline Activation DrawActivation() {
  using enum Activation::Kind;
  return *rc::gen::element(Activation{}, Activation::Relu(), Activation{kClamp, -0.5f, 0.75f},
                           Activation{kLeakyRelu, 0.1f}, Activation{kSigmoid}, Activation{kSilu},
                           Activation{kHardSigmoid, 0.2f, 0.5f},
                           Activation{kHardSwish, 1.0f / 6, 0.5f}, Activation{kMish},
                           Activation{kGelu});
}

// Half the time, makes an NHWC tensor a range of the channels of a wider one.
inline void DrawPixelStride(TensorDesc& tensor) {
  if (tensor.layout == Layout::kNhwc && Draw(0, 1) == 1)
    tensor.pixel_stride = tensor.channels() + Draw(1, 9);
}

}  // namespace spotter::test

// Fails a property with the message of a testing::AssertionResult.
#define SPOTTER_RC_EXPECT(result)                       \
  do {                                                  \
    const testing::AssertionResult outcome_ = (result); \
    if (!outcome_) RC_FAIL(outcome_.message());         \
  } while (false)
