#include "kernels/cpu/blend.h"

#include "kernels/cpu/simd/lines.h"

namespace spotter::cpu {

absl::StatusOr<Blend> Blend::Create(Isa isa) {
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  return Blend(simd::SelectBlend(isa));
}

}  // namespace spotter::cpu
