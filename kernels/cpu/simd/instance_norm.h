#pragma once

#include "kernels/activation.h"
#include "kernels/cpu/isa.h"
#include "kernels/tensor.h"

namespace spotter::cpu::simd {

// Part of a tensor, seen as a matrix in which each column holds values of one channel.
struct NormBlock {
  int64_t rows;
  int64_t columns;
  int64_t input_offset;
  int64_t input_pitch;
  int64_t output_offset;
  int64_t output_pitch;
};

// Per column: its first value, and the sums of the differences from it and of their squares.
// Measuring from a value of the data keeps float sums accurate however large the mean is.
struct ColumnMoments {
  float* origin;
  float* sum;
  float* squares;
};

// Per column: y = (x - mean) * scale + shift.
struct ColumnMap {
  float* mean;
  float* scale;
  float* shift;
};

// The arrays of both structs are padded to whole vectors.
struct InstanceNormKernels {
  void (*measure)(const NormBlock& block, const void* input, const ColumnMoments& moments);
  void (*apply)(const NormBlock& block, const ColumnMap& map, const Activation& activation,
                const void* input, void* output);
};

InstanceNormKernels SelectInstanceNorm(Isa isa, DataType type);

}  // namespace spotter::cpu::simd
