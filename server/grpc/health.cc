// gRPC's own health service would start threads that poll the sockets. Every event of every call
// would then pass through one of them, which takes a third of a small call's overhead.

#include "server/grpc/handlers.h"

namespace spotter::server {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

class HealthWatch final : public Call::Handler {
 public:
  HealthWatch(Call& call, Backend& backend) : call_(call), backend_(backend) { call.Read(bytes_); }

 private:
  enum class State { kReading, kWatching, kWriting, kEnded };

  void OnRead(bool ok) override {
    if (state_ == State::kEnded) return;
    const absl::Status status =
        ok ? Parse(bytes_, request_) : absl::InvalidArgumentError("the call has no request");
    if (!status.ok()) return End(status);
    state_ = State::kWatching;
    OnTick();
  }

  void OnWritten(bool ok) override { state_ = ok ? State::kWatching : State::kEnded; }

  void OnTick() override {
    if (state_ == State::kReading &&
        Call::Clock::now() - arrived_at_ >= backend_.reception.patience().usual)
      return End(absl::DeadlineExceededError("the request did not arrive"));
    if (state_ != State::kWatching) return;
    const bool stopping = backend_.scheduler.closed();
    const HealthCheckResponse now = HealthOf(backend_.scheduler, request_.service());
    if (std::exchange(told_, now.status()) != now.status()) {
      state_ = State::kWriting;
      call_.Write(ToBytes(now));
    } else if (stopping) {
      End(Stopping());
    }
  }

  void End(const absl::Status& status) {
    state_ = State::kEnded;
    call_.Finish(status);
  }

  Call& call_;
  Backend& backend_;
  const Call::Clock::time_point arrived_at_ = Call::Clock::now();
  State state_ = State::kReading;
  grpc::ByteBuffer bytes_;
  HealthCheckRequest request_;
  HealthCheckResponse::ServingStatus told_ = HealthCheckResponse::UNKNOWN;
};

}  // namespace

HealthCheckResponse HealthOf(const Scheduler& scheduler, const std::string& service) {
  HealthCheckResponse response;
  if (!service.empty() && service != "spotter.v1.DetectionService" &&
      service != "inference.GRPCInferenceService") {
    response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  } else if (scheduler.closed() || scheduler.HasStuckWorker()) {
    response.set_status(HealthCheckResponse::NOT_SERVING);
  } else {
    response.set_status(HealthCheckResponse::SERVING);
  }
  return response;
}

std::unique_ptr<Call::Handler> ServeHealthWatch(Call& call, Backend& backend) {
  return std::make_unique<HealthWatch>(call, backend);
}

}  // namespace spotter::server
