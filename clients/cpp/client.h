#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include <absl/status/statusor.h>

#include "spotter/v1/detection.pb.h"

namespace spotter {

// PEM text.
struct ClientTls {
  std::string ca;  // Who has signed the server's certificate. Empty trusts what the system does.
  // For a server that wants a certificate of its clients.
  std::string certificate;
  std::string key;
};

struct ClientOptions {
  // HOST:PORT, or any other target that gRPC knows.
  std::string server = "127.0.0.1:50051";
  // The deadline of each call.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  // The bearer token, for a server that needs one.
  std::string token;
  std::optional<ClientTls> tls;
};

// A connection to a Spotter server, made on first use and again whenever it is lost. Any number of
// threads may share one. An error has the call's gRPC code; Unavailable means that the server
// cannot be reached, or is stopping.
class Client {
 public:
  explicit Client(ClientOptions options = {});
  ~Client();
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;

  // Returns as soon as the server answers. Other calls fail at once while it is down.
  absl::Status WaitForServer(std::chrono::milliseconds patience) const;

  absl::StatusOr<v1::DetectResponse> Detect(const v1::DetectRequest& request) const;
  absl::StatusOr<v1::ListModelsResponse> ListModels() const;

 private:
  struct Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace spotter
