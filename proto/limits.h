#pragma once

#include <cstddef>

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>

namespace spotter {

// The largest DetectRequest. Raw RGBA at 4096x2160 takes 34 MiB.
inline constexpr size_t kMaxRequestBytes = size_t{40} << 20;

inline absl::Status CheckRequestSize(size_t bytes) {
  if (bytes <= kMaxRequestBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the request is over the limit of ", kMaxRequestBytes >> 20, " MiB"));
}

}  // namespace spotter
