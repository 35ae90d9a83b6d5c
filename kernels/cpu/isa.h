#pragma once

#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace spotter::cpu {

// Instruction sets with kernels of their own. Within an architecture, later ones are faster.
enum class Isa { kBaseline, kSse4, kAvx2, kAvx512, kNeon };

absl::string_view ToString(Isa isa);

// Those that this CPU runs, slowest first. Never empty.
std::vector<Isa> SupportedIsas();

// The fastest that this CPU runs.
Isa BestIsa();

// The fastest that this CPU runs, going no further than the one named. Empty sets no limit.
absl::StatusOr<Isa> BestIsaUpTo(absl::string_view name);

// Whether this CPU adds a four-way dot product of bytes to `isa`: VNNI, or Arm's sdot.
bool HasByteDot(Isa isa);

// Whether this CPU adds to `isa` a dot product of two BF16 that is faster than two F32 products.
bool HasBfloatDot(Isa isa);

// Whether this CPU adds to `isa` a shuffle of bytes across whole vectors: AVX-512's VBMI.
bool HasBytePermute(Isa isa);

// An error unless this CPU runs `isa`.
absl::Status CheckSupported(Isa isa);

}  // namespace spotter::cpu
