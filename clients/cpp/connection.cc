#include "clients/cpp/connection.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "proto/token.h"

namespace spotter {
namespace {

using Clock = Connection::Clock;
using std::chrono::milliseconds;

constexpr milliseconds kShortestPause(5);
constexpr milliseconds kLongestPause(200);

grpc::ChannelArguments ChannelSettings() {
  grpc::ChannelArguments settings;
  settings.SetLoadBalancingPolicyName("round_robin");
  // A name is looked up again when a connection ends, but by default only every 30 s. Replicas are
  // replaced faster.
  settings.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // gRPC's pauses grow from a second to two minutes. A server is back in a fraction of a second.
  settings.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  settings.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Despite its name, this is how long one attempt to connect may take.
  settings.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  // A box that loses power closes nothing. This finds out within a call's default deadline.
  settings.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  settings.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15'000);
  settings.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // The server shares its time among connections, so two clients of one process must not share one.
  settings.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Otherwise $http_proxy diverts pictures to a web proxy, even those meant for this machine.
  settings.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Room for every anchor of a large model, at a threshold of 0.
  settings.SetMaxReceiveMessageSize(64 << 20);
  // Both cost each call time.
  settings.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  settings.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  return settings;
}

std::shared_ptr<grpc::ChannelCredentials> Credentials(const std::optional<ClientTls>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  // gRPC aborts on a certificate without its key. With neither, a server that needs them refuses.
  if (tls->key.empty() || tls->certificate.empty()) return grpc::SslCredentials({tls->ca});
  return grpc::SslCredentials({tls->ca, tls->key, tls->certificate});
}

}  // namespace

bool RunNext(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  if (!queue.Next(&tag, &ok)) return false;
  const Completion completion = *static_cast<Completion*>(tag);  // It may destroy its owner.
  completion(ok);
  return true;
}

Connection::Connection(ClientOptions options)
    : options_(std::move(options)),
      token_status_(options_.token.empty() ? absl::OkStatus() : CheckToken(options_.token)),
      channel_(grpc::CreateCustomChannel(options_.server, Credentials(options_.tls),
                                         ChannelSettings())) {}

Connection::~Connection() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [this] { return calls_ == 0; });
  queue_.Shutdown();
}

void Connection::Authorize(grpc::ClientContext& context) const {
  if (options_.token.empty()) return;
  context.AddMetadata(kTokenHeader, absl::StrCat(kTokenScheme, options_.token));
}

grpc::CompletionQueue& Connection::queue() {
  std::call_once(started_, [this] {
    thread_ = std::jthread([this] {
      while (RunNext(queue_)) {
      }
    });
  });
  return queue_;
}

void Connection::BeginCall() {
  const std::scoped_lock lock(mutex_);
  ++calls_;
}

void Connection::EndCall() {
  const std::scoped_lock lock(mutex_);
  if (--calls_ == 0) idle_.notify_all();
}

bool Connection::NeverReached() {
  const grpc_connectivity_state state = channel_->GetState(/*try_to_connect=*/false);
  if (state == GRPC_CHANNEL_READY) reached_ = true;
  return !reached_ && state == GRPC_CHANNEL_TRANSIENT_FAILURE;
}

std::optional<Clock::time_point> Retries::Next(Connection& connection) {
  const Clock::time_point now = Clock::now();
  if (!first_failure_) first_failure_ = now;
  if (now >= After(*first_failure_, connection.options().retry_time) || connection.NeverReached())
    return std::nullopt;
  return now + std::exchange(pause_, std::clamp(2 * pause_, kShortestPause, kLongestPause));
}

std::string MethodPath(absl::string_view method) {
  return absl::StrCat("/", v1::DetectionService::service_full_name(), "/", method);
}

grpc::ByteBuffer Serialize(const google::protobuf::Message& message) {
  grpc::Slice bytes(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(bytes.begin()));
  return {&bytes, 1};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

gpr_timespec ToGrpc(Clock::time_point time) {
  const std::chrono::nanoseconds left = time - Clock::now();
  // gRPC would round a moment that has just passed up to its next millisecond, and wait for that.
  if (left.count() <= 0) return gpr_inf_past(GPR_CLOCK_MONOTONIC);
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(left.count(), GPR_TIMESPAN));
}

Clock::time_point After(Clock::time_point time, milliseconds wait) {
  return time + std::clamp<milliseconds>(wait, {}, std::chrono::years(1));
}

}  // namespace spotter
