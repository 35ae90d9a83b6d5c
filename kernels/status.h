#pragma once

#include <utility>

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

namespace spotter {

// The input is wrong. The pieces are joined into the message.
template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// The input may be right, but Spotter cannot compute it.
template <typename... Pieces>
absl::Status Unsupported(const Pieces&... pieces) {
  return absl::UnimplementedError(absl::StrCat(pieces...));
}

// Says where an error arose: "<place>: <message>".
inline absl::Status Within(absl::string_view place, const absl::Status& status) {
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(place, ": ", status.message()));
}

}  // namespace spotter

#define SPOTTER_RETURN_IF_ERROR(expression)                     \
  do {                                                          \
    if (absl::Status failure_ = (expression); !failure_.ok()) { \
      return failure_;                                          \
    }                                                           \
  } while (false)

#define SPOTTER_ASSIGN_OR_RETURN(target, expression) \
  SPOTTER_ASSIGN_VIA(SPOTTER_JOIN(result_, __COUNTER__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define SPOTTER_ASSIGN_VIA(result, target, expression) \
  auto result = (expression);                          \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define SPOTTER_JOIN(a, b) SPOTTER_JOIN_EXPANDED(a, b)
#define SPOTTER_JOIN_EXPANDED(a, b) a##b
