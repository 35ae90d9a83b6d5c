#include "kernels/cpu/isa.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

#include <algorithm>

#include <absl/strings/str_join.h>

#include "kernels/status.h"

namespace spotter::cpu {
namespace {

#if defined(__x86_64__)

constexpr Isa kBuilt[] = {Isa::kBaseline, Isa::kSse4, Isa::kAvx2, Isa::kAvx512};

// These checks include that the operating system saves the wide registers. Highway's targets also
// allow AES and CLMUL, which no kernel uses.
Isa Detect() {
  if (!__builtin_cpu_supports("sse4.2")) return Isa::kBaseline;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  if (!avx2) return Isa::kSse4;
  const bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq");
  return avx512 ? Isa::kAvx512 : Isa::kAvx2;
}

#elif defined(__aarch64__)

// NEON is part of Armv8, so it is the baseline too.
constexpr Isa kBuilt[] = {Isa::kNeon};
Isa Detect() { return Isa::kNeon; }

#else

constexpr Isa kBuilt[] = {Isa::kBaseline};
Isa Detect() { return Isa::kBaseline; }

#endif

}  // namespace

absl::string_view ToString(Isa isa) {
  constexpr absl::string_view kNames[] = {"baseline", "sse4", "avx2", "avx512", "neon"};
  return kNames[static_cast<int>(isa)];
}

std::vector<Isa> SupportedIsas() {
  return {std::begin(kBuilt), std::ranges::upper_bound(kBuilt, Detect())};
}

Isa BestIsa() { return Detect(); }

absl::StatusOr<Isa> BestIsaUpTo(absl::string_view name) {
  if (name.empty()) return BestIsa();
  if (name == ToString(Isa::kBaseline)) return kBuilt[0];
  for (const Isa isa : kBuilt) {
    if (name == ToString(isa)) return std::min(isa, BestIsa());
  }
  const auto append = [](std::string* out, Isa isa) { absl::StrAppend(out, ToString(isa)); };
  return Invalid("unknown instruction set \"", name, "\"; this build has ",
                 absl::StrJoin(kBuilt, ", ", append));
}

bool HasByteDot([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx512) return __builtin_cpu_supports("avx512vnni");
  return isa == Isa::kAvx2 && __builtin_cpu_supports("avxvnni");
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

bool HasBfloatDot([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  // Intel's recent cores have the instruction too, but at half the rate or less.
  return isa == Isa::kAvx512 && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

bool HasBytePermute([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return isa == Isa::kAvx512 && __builtin_cpu_supports("avx512vbmi");
#else
  return false;
#endif
}

absl::Status CheckSupported(Isa isa) {
  if (isa >= kBuilt[0] && isa <= BestIsa()) return absl::OkStatus();
  return Unsupported("isa: this CPU does not run ", ToString(isa));
}

}  // namespace spotter::cpu
