#pragma once

#include <filesystem>
#include <memory>

#include <absl/status/statusor.h>

namespace grpc {
class ServerCredentials;
}

namespace spotter::server {

// PEM files. With none, gRPC is served in plain text.
struct Tls {
  std::filesystem::path certificate;  // With its chain.
  std::filesystem::path key;
  std::filesystem::path client_ca;  // If set, clients need a certificate that this has signed.
};

// The files are read again now and then, so that a renewed certificate needs no restart.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsFor(const Tls& tls);

}  // namespace spotter::server
