#include "server/core/gate.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "proto/token.h"

namespace spotter::server {

Gate::Gate(absl::string_view token) {
  if (!token.empty()) expected_ = DigestOf(token);
}

Gate::Digest Gate::DigestOf(absl::string_view token) {
  static_assert(sizeof(Digest) == SHA256_DIGEST_LENGTH);
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

absl::Status Gate::Check(absl::string_view authorization) const {
  if (!expected_) return absl::OkStatus();
  if (!absl::StartsWithIgnoreCase(authorization, kTokenScheme)) {
    return absl::UnauthenticatedError(
        "this server needs a token, in the header \"authorization: Bearer TOKEN\"");
  }
  const Digest given =
      DigestOf(absl::StripAsciiWhitespace(authorization.substr(kTokenScheme.size())));
  if (CRYPTO_memcmp(given.data(), expected_->data(), given.size()) == 0) return absl::OkStatus();
  return absl::UnauthenticatedError("the token is wrong");
}

}  // namespace spotter::server
