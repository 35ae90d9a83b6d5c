#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace spotter {

// IEEE binary16, for storage. Arithmetic is done in float.
class Half {
 public:
  Half() = default;

  // Rounds to nearest, ties to even.
  explicit Half(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7fffffff;
    uint32_t code = 0;
    if (magnitude >= std::bit_cast<uint32_t>(65536.0f)) {
      code = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14f)) {
      // Floats near 0.5 are spaced like subnormal halves, so the addition does the rounding.
      code = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) & 0x7ff;
    } else {
      code = (magnitude - kExponentShift + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    }
    bits_ = static_cast<uint16_t>(code | ((word >> 16) & 0x8000));
  }

  explicit operator float() const {
    const uint32_t code = bits_ & 0x7fffU;
    uint32_t word = (code << 13) + kExponentShift;
    if (code < 0x400) word = std::bit_cast<uint32_t>(static_cast<float>(code) * 0x1p-24f);
    if (code >= 0x7c00) word += kExponentShift;
    return std::bit_cast<float>(word | (bits_ & 0x8000U) << 16);
  }

 private:
  static constexpr uint32_t kExponentShift = (127 - 15) << 23;

  uint16_t bits_;
};

// The upper half of a float: its range, with 8 significant bits.
class Bfloat {
 public:
  // Added to a float's bits before they are cut. Ties go away from zero, which saves two
  // instructions a vector.
  static constexpr uint32_t kHalfStep = 0x8000;

  Bfloat() = default;
  explicit Bfloat(float value) : bits_((std::bit_cast<uint32_t>(value) + kHalfStep) >> 16) {}
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

// Those that have no arithmetic of their own.
template <typename T>
inline constexpr bool kIsShortFloat = std::is_same_v<T, Half> || std::is_same_v<T, Bfloat>;

}  // namespace spotter
