#include "server/grpc/server.h"

#include <thread>
#include <utility>

#include <absl/synchronization/mutex.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/resource_quota.h>

#include "kernels/status.h"
#include "server/core/sockets.h"
#include "server/grpc/call_loop.h"
#include "server/grpc/services.h"

namespace spotter::server {
namespace {

// Buffers beyond those of admitted requests: connections, and calls on their way to a refusal.
constexpr size_t kSpareBufferBytes = size_t{256} << 20;
// For the calls that the CallLoop does not serve. Each open reflection stream holds one.
constexpr int kMaxSyncThreads = 64;
// Time for the last replies to reach their clients.
constexpr std::chrono::milliseconds kFlushTime{100};

void BoundMemory(grpc::ServerBuilder& builder, const Limits& limits) {
  // Left to itself, gRPC widens the window of every call, admitted or not, to 4 MiB and beyond.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kWindowBytes);

  // gRPC would inflate a message whole, however large it grows, before checking its size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);

  // gRPC's own limit also acts only on a whole message, and hides the cause from the handler.
  // So the handlers check the size, and the quota stops a message that has no end.
  builder.SetMaxReceiveMessageSize(-1);
  builder.SetResourceQuota(
      grpc::ResourceQuota()
          .Resize((static_cast<size_t>(limits.max_buffered_mib) << 20) + kSpareBufferBytes)
          .SetMaxThreads(kMaxSyncThreads));
}

// A camera that loses power closes nothing, and its stream would hold a place for ever.
void KeepAlive(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // gRPC would drop a client that checks on us more often than every five minutes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 500);
}

// gRPC adds jitter, and tells the client to use another connection from then on. With no grace
// period set, it waits for the calls in progress however long they take.
void LimitAge(grpc::ServerBuilder& builder, const Limits& limits) {
  if (limits.max_connection_age_s == 0) return;
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, limits.max_connection_age_s * 1000);
}

// Bookkeeping for debugging, which costs each call time. Debian builds Abseil with its own on.
void DropDiagnostics(grpc::ServerBuilder& builder) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

}  // namespace

struct GrpcServer::State {
  explicit State(Backend& backend)
      : reception(backend.reception), services(MakeServices(backend)) {}

  Reception& reception;
  Address address;
  std::vector<std::unique_ptr<grpc::Service>> services;
  std::shared_ptr<grpc::ServerCredentials> credentials;
  std::unique_ptr<CallLoop> loop;
  std::unique_ptr<grpc::Server> server;
  std::jthread thread;
};

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const Address& address,
                                                              const Tls& tls, Backend& backend) {
  SPOTTER_ASSIGN_OR_RETURN(const auto credentials, CredentialsFor(tls));
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(ToString(address), credentials, &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  BoundMemory(builder, backend.scheduler.limits());
  KeepAlive(builder);
  LimitAge(builder, backend.scheduler.limits());
  DropDiagnostics(builder);

  auto state = std::make_unique<State>(backend);
  state->credentials = credentials;
  for (const auto& service : state->services) builder.RegisterService(service.get());
  state->loop = std::make_unique<CallLoop>(builder, backend);
  state->server = builder.BuildAndStart();
  if (state->server == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", ToString(address),
                     ": the port is in use, or the address is not open to this process"));
  }
  state->address = {address.ip, static_cast<uint16_t>(port)};
  state->thread = std::jthread(&CallLoop::Run, state->loop.get());
  return std::unique_ptr<GrpcServer>(new GrpcServer(std::move(state)));
}

GrpcServer::GrpcServer(std::unique_ptr<State> state) : state_(std::move(state)) {}

GrpcServer::~GrpcServer() {
  state_->reception.Drain();
  std::this_thread::sleep_for(kFlushTime);
  // Once it is shutting down, gRPC answers new calls with CANCELLED, which nobody retries, and it
  // waits for ever for a write to a frozen client. A closed connection means UNAVAILABLE.
  HangUp(state_->address.port);
  state_->server->Shutdown(std::chrono::system_clock::now());
  state_->loop->Stop();
}

const Address& GrpcServer::address() const { return state_->address; }

}  // namespace spotter::server
