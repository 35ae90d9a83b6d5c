#pragma once

#include <filesystem>
#include <functional>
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
  // Is told when the files have changed. After an error, the last good ones stay in use.
  std::function<void(const absl::Status&)> report_renewal;
};

// The files are read again for each new connection, so that a renewal needs no restart. The result
// must outlive the server.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsFor(const Tls& tls);

}  // namespace spotter::server
