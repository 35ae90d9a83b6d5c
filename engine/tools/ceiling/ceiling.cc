#include "engine/tools/ceiling/ceiling.h"

namespace spotter::tools {
namespace {

constexpr int64_t kRounds = 200'000;

#if defined(__x86_64__)

constexpr int64_t kInstructions = 12 * kRounds;
#define SPOTTER_REPEAT(instruction)                                                              \
  asm volatile("vzeroall; 1: .irp r,0,1,2,3,4,5,6,7,8,9,10,11; " instruction                     \
               "; .endr; dec %0; jnz 1b; vzeroupper"                                             \
               : "+r"(rounds)                                                                    \
               :                                                                                 \
               : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
                 "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc")

// Returns the f32 lanes of the instruction that it repeated.
// NOLINTBEGIN(bugprone-branch-clone): the assembly differs.
int64_t Repeat(cpu::Isa isa, Operands operands) {
  int64_t rounds = kRounds;
  if (isa == cpu::Isa::kAvx512) {
    if (operands == Operands::kInt8) {
      SPOTTER_REPEAT("vpdpbusd %%zmm14, %%zmm15, %%zmm\\r");
    } else if (operands == Operands::kBF16) {
      SPOTTER_REPEAT("vdpbf16ps %%zmm14, %%zmm15, %%zmm\\r");
    } else {
      SPOTTER_REPEAT("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\r");
    }
    return 16;
  }
  if (isa != cpu::Isa::kAvx2) return 0;
  if (operands == Operands::kInt8) {
    SPOTTER_REPEAT("%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\r");
  } else {
    SPOTTER_REPEAT("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\r");
  }
  return 8;
}
// NOLINTEND(bugprone-branch-clone)

#elif defined(__aarch64__)

// The widest cores have four pipes, of four cycles each.
constexpr int64_t kInstructions = 16 * kRounds;
#define SPOTTER_EACH_SUM ".irp r,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
#define SPOTTER_REPEAT(instruction)                                                          \
  asm volatile("movi v0.4s, #0\n" SPOTTER_EACH_SUM                                           \
               "movi v\\r\\().4s, #0\n.endr\n"                                               \
               "1:\n" SPOTTER_EACH_SUM instruction "\n.endr\nsubs %0, %0, #1\nb.ne 1b"       \
               : "+r"(rounds)                                                                \
               :                                                                             \
               : "v0", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", \
                 "v26", "v27", "v28", "v29", "v30", "v31", "cc")

int64_t Repeat(cpu::Isa /*isa*/, Operands operands) {
  int64_t rounds = kRounds;
  if (operands == Operands::kInt8) {
    SPOTTER_REPEAT(".arch armv8.2-a+dotprod\n sdot v\\r\\().4s, v0.16b, v0.16b");
  } else {
    SPOTTER_REPEAT("fmla v\\r\\().4s, v0.4s, v0.4s");
  }
  return 4;
}

#endif

}  // namespace

int64_t MultiplyAtCeiling(cpu::Isa isa, Operands operands) {
  const int per_lane = operands == Operands::kF32    ? 1
                       : operands == Operands::kBF16 ? (cpu::HasBfloatDot(isa) ? 2 : 0)
                                                     : (cpu::HasByteDot(isa) ? 4 : 0);
  return per_lane == 0 ? 0 : kInstructions * Repeat(isa, operands) * per_lane;
}

}  // namespace spotter::tools
