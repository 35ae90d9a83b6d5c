#include "clients/cpp/client.h"

#include <utility>

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "proto/limits.h"
#include "proto/token.h"
#include "spotter/v1/detection.grpc.pb.h"

namespace spotter {
namespace {

using Stub = v1::DetectionService::Stub;

grpc::ChannelArguments ChannelSettings() {
  grpc::ChannelArguments settings;
  // gRPC's pauses grow from a second to two minutes. A server is back in a fraction of a second.
  settings.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  settings.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Despite its name, this is how long one attempt to connect may take.
  settings.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  // Otherwise $http_proxy diverts pictures to a web proxy, even those meant for this machine.
  settings.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Room for every anchor of a large model, at a threshold of 0.
  settings.SetMaxReceiveMessageSize(64 << 20);
  return settings;
}

std::shared_ptr<grpc::ChannelCredentials> Credentials(const std::optional<ClientTls>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  // gRPC aborts on a certificate without its key. With neither, a server that needs them refuses.
  if (tls->key.empty() || tls->certificate.empty()) return grpc::SslCredentials({tls->ca});
  return grpc::SslCredentials({tls->ca, tls->key, tls->certificate});
}

template <typename Request, typename Response>
absl::StatusOr<Response> Call(Stub& stub,
                              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Response*),
                              const Request& request, const std::string& token,
                              std::chrono::milliseconds timeout, bool wait_for_server = false) {
  grpc::ClientContext context;
  context.set_deadline(
      gpr_time_from_millis(timeout.count(), GPR_TIMESPAN));  // Saturates, unlike now() + timeout.
  if (!token.empty()) {
    if (absl::Status status = CheckToken(token); !status.ok()) return status;
    context.AddMetadata(kTokenHeader, absl::StrCat(kTokenScheme, token));
  }
  context.set_wait_for_ready(wait_for_server);
  Response response;
  const grpc::Status status = (stub.*method)(&context, request, &response);
  if (status.ok()) return response;
  return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
}

}  // namespace

struct Client::Connection {
  ClientOptions options;
  Stub stub{grpc::CreateCustomChannel(options.server, Credentials(options.tls), ChannelSettings())};
};

Client::Client(ClientOptions options) : connection_(new Connection{std::move(options)}) {}
Client::~Client() = default;
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;

absl::Status Client::WaitForServer(std::chrono::milliseconds patience) const {
  absl::Status status = Call(connection_->stub, &Stub::ListModels, v1::ListModelsRequest(),
                             connection_->options.token, patience, /*wait_for_server=*/true)
                            .status();
  if (!absl::IsDeadlineExceeded(status)) return status;
  return absl::UnavailableError(absl::StrCat("no answer within ", patience.count() / 1e3, " s"));
}

absl::StatusOr<v1::DetectResponse> Client::Detect(const v1::DetectRequest& request) const {
  if (absl::Status size = CheckRequestSize(request.ByteSizeLong()); !size.ok()) return size;
  return Call(connection_->stub, &Stub::Detect, request, connection_->options.token,
              connection_->options.timeout);
}

absl::StatusOr<v1::ListModelsResponse> Client::ListModels() const {
  return Call(connection_->stub, &Stub::ListModels, v1::ListModelsRequest(),
              connection_->options.token, connection_->options.timeout);
}

}  // namespace spotter
