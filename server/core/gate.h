#pragma once

#include <array>
#include <optional>

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

namespace spotter::server {

// Checks the bearer token of every request that runs or describes a model.
class Gate {
 public:
  // An empty token lets everyone in.
  explicit Gate(absl::string_view token);

  // Takes the value of the authorization header. Fails with Unauthenticated.
  absl::Status Check(absl::string_view authorization) const;

  bool has_token() const { return expected_.has_value(); }

 private:
  // Digests are compared, so that the time taken tells neither the token nor its length.
  using Digest = std::array<unsigned char, 32>;
  static Digest DigestOf(absl::string_view token);

  std::optional<Digest> expected_;
};

}  // namespace spotter::server
