#pragma once

// The C++ type that stores each DataType, and conversions between them.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/half.h"
#include "kernels/tensor.h"

namespace spotter {

// Returns use(T{}), where T stores `type`, which must not be kNone.
template <typename Use>
auto WithElementType(DataType type, const Use& use) {
  switch (type) {
    using enum DataType;
    case kF16:
      return use(Half{});
    case kBF16:
      return use(Bfloat{});
    case kU8:
    case kQAsymm8:
      return use(uint8_t{});
    case kS16:
      return use(int16_t{});
    case kF64:
      return use(double{});
    case kS8:
      return use(int8_t{});
    case kBool:
      return use(bool{});
    case kU16:
    case kQAsymm16:
      return use(uint16_t{});
    case kS32:
      return use(int32_t{});
    case kS64:
      return use(int64_t{});
    default:
      return use(float{});
  }
}

// A static_cast that knows Half, and is defined for every value: a float saturates in an integer
// type, and NaN becomes 0.
template <typename To, typename From>
To ConvertElement(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsShortFloat<From>) {
    return ConvertElement<To>(static_cast<float>(value));
  } else if constexpr (kIsShortFloat<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From{0};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(value) ? To{0} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace spotter
