#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <random>

#include <gtest/gtest.h>

#include "kernels/tensor.h"

namespace spotter::test {

using Random = std::mt19937;

// Memory that ends at an unmapped page, so that reading or writing past it crashes the test.
class GuardedBytes {
 public:
  explicit GuardedBytes(int64_t size);

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }

 private:
  std::shared_ptr<void> mapping_;
  std::byte* data_;
  int64_t size_;
};

// A tensor in guarded memory. It starts out full of a pattern that no kernel should produce.
class TestTensor {
 public:
  explicit TestTensor(TensorDesc desc);
  TestTensor(const TestTensor& other);
  TestTensor& operator=(const TestTensor&) = delete;

  // Fills it from [low, high]: whole numbers for the integer and quantized types.
  TestTensor& FillUniform(Random& random, double low, double high);
  TestTensor& FillNormal(Random& random);

  const TensorDesc& desc() const { return desc_; }
  template <typename T = void>
  T* data() const {
    return reinterpret_cast<T*>(bytes_.data());
  }

  // Stored numbers by their offset in memory, the gaps of a pixel stride included.
  int64_t size() const;
  double Get(int64_t offset) const;
  void Set(int64_t offset, double value);

 private:
  TensorDesc desc_;
  GuardedBytes bytes_;
};

// An element passes if it meets any one of the bounds. NaN and infinity never do.
struct Tolerance {
  double abs = 0;
  double rel = 0;       // Of the expected value.
  double mixed = 0;     // Of the largest of both values and 1.
  double may_miss = 0;  // The share of finite elements that may fail.
};

// Compares all of both tensors' memory, so a write into a gap is a mismatch.
testing::AssertionResult Matches(const TestTensor& got, const TestTensor& expected,
                                 const Tolerance& tolerance = {});

}  // namespace spotter::test
