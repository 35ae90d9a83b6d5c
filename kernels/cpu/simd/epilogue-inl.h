// The float epilogue of every convolution algorithm. Included once per target.

#if defined(SPOTTER_SIMD_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOTTER_SIMD_EPILOGUE_INL_H
#undef SPOTTER_SIMD_EPILOGUE_INL_H
#else
#define SPOTTER_SIMD_EPILOGUE_INL_H
#endif

#include "kernels/cpu/simd/epilogue.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {

// Calls use(finish), where finish(sum, pixel, channel, count) completes and stores up to one
// vector of channels.
template <typename Use>
HWY_INLINE void WithEpilogue(const Epilogue& epilogue, const Use& use) {
  // Locals, since a vector store may alias anything.
  const auto* bias = static_cast<const float*>(epilogue.bias);
  auto* output = static_cast<float*>(epilogue.output);
  const int64_t output_pitch = epilogue.output_pitch;
  const float* residual = epilogue.residual;
  const int64_t residual_pitch = epilogue.residual_pitch;
  const Residual order = epilogue.residual_order;
  WithActivation(epilogue.activation, [&](const auto& activate) SPOTTER_LAMBDA {
    use([&](Floats sum, int64_t pixel, int64_t channel, int64_t count) SPOTTER_LAMBDA {
      const auto add_if = [&](Residual wanted, Floats value) SPOTTER_LAMBDA {
        if (order != wanted) return value;
        return hn::Add(value, Load(residual + pixel * residual_pitch + channel, count));
      };
      sum = add_if(Residual::kBeforeActivation, hn::Add(sum, Load(bias + channel)));
      Store(add_if(Residual::kAfterActivation, activate(sum)),
            output + pixel * output_pitch + channel, count);
    });
  });
}

}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
