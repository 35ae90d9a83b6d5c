// The most multiply-adds that a core can do: one instruction, repeated on twelve registers.

#include <cstdint>

#include "kernels/cpu/isa.h"

#if defined(__x86_64__)
#define SPOTTER_CLOBBERS                                                                   \
  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
      "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"
#define SPOTTER_REPEAT(instruction)                                          \
  asm volatile("vzeroall; 1: .irp r,0,1,2,3,4,5,6,7,8,9,10,11; " instruction \
               "; .endr;"                                                    \
               "dec %0; jnz 1b; vzeroupper"                                  \
               : "+r"(rounds)                                                \
               :                                                             \
               : SPOTTER_CLOBBERS, "cc")
#endif

namespace spotter {

// Returns how many it did, or 0 if it knows no such instruction on this CPU.
extern "C" int64_t MultiplyAtCeiling([[maybe_unused]] const char* max_isa,
                                     [[maybe_unused]] bool bytes) {
#if defined(__x86_64__)
  int64_t rounds = 200'000;
  const int64_t instructions = 12 * rounds;
  const cpu::Isa isa = cpu::BestIsaUpTo(max_isa).value_or(cpu::Isa::kBaseline);
  if (isa < cpu::Isa::kAvx2 || (bytes && !cpu::HasByteDot(isa))) return 0;
  if (isa == cpu::Isa::kAvx512) {
    if (bytes) {
      SPOTTER_REPEAT("vpdpbusd %%zmm14, %%zmm15, %%zmm\\r");
    } else {
      SPOTTER_REPEAT("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\r");
    }
    return instructions * (bytes ? 64 : 16);
  }
  if (bytes) {
    SPOTTER_REPEAT("%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\r");
  } else {
    SPOTTER_REPEAT("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\r");
  }
  return instructions * (bytes ? 32 : 8);
#else
  return 0;
#endif
}

}  // namespace spotter
