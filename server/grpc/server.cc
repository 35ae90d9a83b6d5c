#include "server/grpc/server.h"

#include <thread>
#include <utility>

#include <absl/synchronization/mutex.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>

#include "proto/limits.h"
#include "server/grpc/detect_loop.h"
#include "spotter/v1/detection.grpc.pb.h"

namespace spotter::server {
namespace {

// What a client may send on a call before the server reads it. A JPEG frame fits in one go.
constexpr int kWindowBytes = 1 << 20;
// Buffers beyond those of admitted requests: connections, and calls on their way to a refusal.
constexpr size_t kSpareBufferBytes = size_t{256} << 20;
// For the calls that are not Detect. Each open reflection stream holds one.
constexpr int kMaxSyncThreads = 64;
// Time for the last replies to leave. Health watchers never end, and are cut off after it.
constexpr std::chrono::milliseconds kFlushTime{250};

// The calls that need no worker. Being generic, Detect goes to the DetectLoop.
class Service final
    : public v1::DetectionService::WithGenericMethod_Detect<v1::DetectionService::Service> {
 public:
  explicit Service(const Api& api) : api_(api) {}

  grpc::Status ListModels(grpc::ServerContext* /*context*/,
                          const v1::ListModelsRequest* /*request*/,
                          v1::ListModelsResponse* response) override {
    *response = api_.ListModels();
    return grpc::Status::OK;
  }

  grpc::Status DetectStream(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::DetectStreamResponse, v1::DetectStreamRequest>* /*stream*/)
      override {
    return {grpc::UNIMPLEMENTED, "DetectStream is not supported; call Detect for each frame"};
  }

 private:
  const Api& api_;
};

void BoundMemory(grpc::ServerBuilder& builder, int capacity) {
  // Left to itself, gRPC widens the window of every call, admitted or not, to 4 MiB and beyond.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kWindowBytes);

  // gRPC would inflate a message whole, however large it grows, before checking its size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);

  // gRPC's own limit also acts only on a whole message, and hides the cause from the handler.
  // So the DetectLoop checks the size, and the quota stops a message that has no end.
  builder.SetMaxReceiveMessageSize(-1);
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .Resize(capacity * kMaxRequestBytes + kSpareBufferBytes)
                               .SetMaxThreads(kMaxSyncThreads));
}

// Bookkeeping for debugging, which costs each call time. Debian builds Abseil with its own on.
void DropDiagnostics(grpc::ServerBuilder& builder) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

}  // namespace

struct GrpcServer::State {
  explicit State(Backend& backend) : scheduler(backend.scheduler), service(backend.api) {}

  Scheduler& scheduler;
  Address address;
  Service service;
  std::unique_ptr<DetectLoop> loop;
  std::unique_ptr<grpc::Server> server;
  std::jthread thread;
};

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const Address& address,
                                                              Backend& backend,
                                                              const Patience& patience) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(ToString(address), grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  BoundMemory(builder, backend.scheduler.capacity());
  DropDiagnostics(builder);

  auto state = std::make_unique<State>(backend);
  builder.RegisterService(&state->service);
  state->loop = std::make_unique<DetectLoop>(builder, backend, patience);
  state->server = builder.BuildAndStart();
  if (state->server == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", ToString(address),
                     ": the port is in use, or the address is not open to this process"));
  }
  state->address = {address.ip, static_cast<uint16_t>(port)};
  state->server->GetHealthCheckService()->SetServingStatus(
      v1::DetectionService::service_full_name(), true);
  state->thread = std::jthread(&DetectLoop::Run, state->loop.get());
  return std::unique_ptr<GrpcServer>(new GrpcServer(std::move(state)));
}

GrpcServer::GrpcServer(std::unique_ptr<State> state) : state_(std::move(state)) {}

GrpcServer::~GrpcServer() {
  Drain();
  state_->server->Shutdown(std::chrono::system_clock::now() + kFlushTime);
  state_->loop->Stop();
}

void GrpcServer::Drain() {
  state_->scheduler.Close();
  state_->server->GetHealthCheckService()->Shutdown();
  state_->scheduler.AwaitIdle();
}

const Address& GrpcServer::address() const { return state_->address; }

}  // namespace spotter::server
