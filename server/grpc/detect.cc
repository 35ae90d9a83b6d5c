// Calls that bring one picture. gRPC announces a unary call only once it has buffered the whole
// request, so this takes it as a stream of one message: the same on the wire, but admitted or
// refused before it is read.

#include <utility>

#include "kernels/status.h"
#include "proto/limits.h"
#include "server/grpc/handlers.h"
#include "server/inference/infer.h"

namespace spotter::server {
namespace {

// Turns a request into its reply, on a worker.
using Method = absl::StatusOr<grpc::ByteBuffer> (*)(const Api&, grpc::ByteBuffer&,
                                                    const Scheduler::Turn&);

absl::StatusOr<grpc::ByteBuffer> Detect(const Api& api, grpc::ByteBuffer& bytes,
                                        const Scheduler::Turn& turn) {
  v1::DetectRequest request;
  SPOTTER_RETURN_IF_ERROR(Parse(bytes, request));
  SPOTTER_ASSIGN_OR_RETURN(const auto response, api.DetectAndCount(request, turn));
  return ToBytes(response);
}

absl::StatusOr<grpc::ByteBuffer> ModelInfer(const Api& api, grpc::ByteBuffer& bytes,
                                            const Scheduler::Turn& turn) {
  inference::ModelInferRequest request;
  SPOTTER_RETURN_IF_ERROR(Parse(bytes, request));
  SPOTTER_ASSIGN_OR_RETURN(const auto response, Infer(api, request, turn));
  return ToBytes(response);
}

class PictureCall final : public Call::Handler, Scheduler::Job {
 public:
  PictureCall(Method method, Call& call, Backend& backend, Scheduler::Ticket ticket)
      : method_(method),
        call_(call),
        backend_(backend),
        visit_(backend.reception, std::move(ticket),
               backend.reception.intake().Join(call.context().peer()), Intake::Kind::kCall,
               kMaxRequestBytes,
               {.begin = [this] { call_.Read(request_); },
                .refuse = [this](const absl::Status& status) { call_.Finish(status); }}) {}

 private:
  void OnRead(bool ok) override {
    if (!visit_.receiving()) return request_.Clear();  // It came too late, and has had its answer.
    if (!ok) {
      // Either the client has gone or it sent nothing. Which, shows once the call has closed.
      came_empty_ = true;
      visit_.Leave();
      return call_.Finish(Invalid("the call ended without a request"));
    }
    if (const absl::Status size = CheckRequestSize(request_.Length()); !size.ok()) {
      request_.Clear();
      return visit_.Refuse(size);
    }
    call_.ExpectWake();
    visit_.Submit(request_.Length(), *this);
  }

  void OnWoken() override {
    request_.Clear();
    absl::Status status = call_.CheckWanted();
    status.Update(outcome_);
    visit_.End(status);
    if (!status.ok()) return call_.Finish(status);
    call_.WriteAndFinish(response_);
  }

  void OnFinished(bool ok) override {
    visit_.Close();
    if (!came_empty_) return;
    const bool gone = !ok || !call_.CheckWanted().ok();
    backend_.metrics.RecordRequest(
        gone ? call_.WhyCancelled().code() : absl::StatusCode::kInvalidArgument, {});
  }

  void OnCancelled() override {
    if (visit_.receiving()) visit_.Refuse(call_.WhyCancelled());
    visit_.Close();
  }

  void OnTick() override { visit_.Tick(); }

  // The Job, on a worker.

  absl::Status CheckWanted() const override { return call_.CheckWanted(); }

  absl::Status Run(const Scheduler::Turn& turn) override {
    SPOTTER_ASSIGN_OR_RETURN(response_, method_(backend_.api, request_, turn));
    return absl::OkStatus();
  }

  void Finish(absl::Status status) override {
    outcome_ = std::move(status);
    call_.Wake();
  }

  const Method method_;
  Call& call_;
  Backend& backend_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  absl::Status outcome_;
  bool came_empty_ = false;
  Visit visit_;  // Last, as it may call back while it is made.
};

}  // namespace

std::unique_ptr<Call::Handler> ServeDetect(Call& call, Backend& backend, Scheduler::Ticket ticket) {
  return std::make_unique<PictureCall>(Detect, call, backend, std::move(ticket));
}

std::unique_ptr<Call::Handler> ServeModelInfer(Call& call, Backend& backend,
                                               Scheduler::Ticket ticket) {
  return std::make_unique<PictureCall>(ModelInfer, call, backend, std::move(ticket));
}

}  // namespace spotter::server
