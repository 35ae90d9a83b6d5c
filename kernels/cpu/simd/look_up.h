#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/isa.h"

namespace spotter::cpu::simd {

// `length` codes at first + row * pitch, for each of the rows.
struct CodeRows {
  uint8_t* first;
  int64_t pitch;
  std::span<const int64_t> rows;
  int64_t length;
};

// Replaces each code by its entry in a table of 256.
using LookUpFn = void (*)(const uint8_t* table, CodeRows codes);
LookUpFn SelectLookUp(Isa isa);

}  // namespace spotter::cpu::simd
