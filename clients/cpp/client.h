#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <absl/status/statusor.h>

#include "clients/cpp/stream.h"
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
  // HOST:PORT, or any other target that gRPC knows, such as ipv4:10.0.0.1:50051,10.0.0.2:50051.
  // Calls and streams go to its addresses in turn.
  std::string server = "127.0.0.1:50051";
  // The deadline of each call, retries included, and how long a stream waits for its next reply.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  // How long to try again when a server stops or is lost. A client that has never reached one
  // fails at once.
  std::chrono::milliseconds retry_time = std::chrono::seconds(5);
  // The bearer token, for a server that needs one.
  std::string token;
  std::optional<ClientTls> tls;
};

// A connection to a Spotter server or its replicas, made on first use and again whenever it is
// lost. Any number of threads may share one. An error has the call's gRPC code; Unavailable means
// that no server could be reached.
//
// Callbacks run one at a time, on a thread of the client's. They must not throw, wait for other
// callbacks, or destroy the client or its streams.
class Client {
 public:
  using OnResult = std::function<void(absl::StatusOr<v1::DetectResponse>)>;

  explicit Client(ClientOptions options = {});
  Client(Client&&) noexcept = default;
  Client& operator=(Client&&) noexcept = default;

  // Returns as soon as a server answers.
  absl::Status WaitForServer(std::chrono::milliseconds patience) const;

  absl::StatusOr<v1::DetectResponse> Detect(const v1::DetectRequest& request) const;
  // Returns at once. The connection stays open, and its last owner waits, until `on_result` has
  // run.
  void DetectAsync(const v1::DetectRequest& request, OnResult on_result) const;
  // For the frames of one camera or recording.
  Stream OpenStream(Stream::OnReply on_reply, StreamOptions options = {}) const;
  absl::StatusOr<v1::ListModelsResponse> ListModels() const;

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace spotter
