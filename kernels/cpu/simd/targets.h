#pragma once

// Sets which targets Highway compiles a file for. Include it before any Highway header.

#include "kernels/cpu/isa.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `name` follows a namespace.
#if defined(__x86_64__)
// The kernels are written for these four. Left alone, Highway adds others, and picks the baseline
// by its own version and the compiler's. Its emulated vectors treat NaN and byte shuffles
// differently.
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_SSE4 | HWY_AVX2 | HWY_AVX3))
#define HWY_BROKEN_EMU128 1
// The symbol `name` of the target that serves `isa`.
#define SPOTTER_FOR_ISA(isa, name)                      \
  ((isa) == ::spotter::cpu::Isa::kAvx512 ? N_AVX3::name \
   : (isa) == ::spotter::cpu::Isa::kAvx2 ? N_AVX2::name \
   : (isa) == ::spotter::cpu::Isa::kSse4 ? N_SSE4::name \
                                         : HWY_STATIC_DISPATCH(name))
// Keeps the lesser targets even if the compiler's flags allow a better one everywhere.
#define HWY_COMPILE_ALL_ATTAINABLE
#else
// SVE vectors cannot form arrays, and Highway's run-time NEON target asks for the crypto
// extension, which a Raspberry Pi 4 lacks. The one target's name depends on Highway's version, so
// kernels test HWY_ARCH_ARM_A64.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_COMPILE_ONLY_STATIC
#define SPOTTER_FOR_ISA(isa, name) (static_cast<void>(isa), HWY_STATIC_DISPATCH(name))
#endif
// NOLINTEND(bugprone-macro-parentheses)

// Follows the parameters of a lambda that handles vectors, which takes no target from its scope.
#define SPOTTER_LAMBDA HWY_ATTR __attribute__((always_inline))

// Precedes a loop of constant length over vectors, which stay in registers only if it is unrolled.
#define SPOTTER_UNROLL _Pragma("GCC unroll 32")
