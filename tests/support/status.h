#pragma once

#include <ostream>
#include <stdexcept>
#include <string>
#include <utility>

#include <absl/status/statusor.h>
#include <absl/strings/match.h>
#include <gtest/gtest.h>

namespace spotter::test {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Ends the test unless the call succeeded. It throws, so it works in helpers and properties too.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// The call failed, and its message holds `cause`.
template <typename Result>
testing::AssertionResult Refused(const Result& result, absl::string_view cause) {
  const absl::Status& status = StatusOf(result);
  if (!status.ok() && absl::StrContains(status.message(), cause))
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "expected an error with \"" << cause << "\", got " << status;
}

}  // namespace spotter::test
