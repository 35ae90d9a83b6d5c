#include "clients/cpp/client.h"

#include <utility>

#include "clients/cpp/connection.h"
#include "proto/limits.h"

namespace spotter {
namespace {

using Clock = Connection::Clock;

struct CallPlan {
  const char* method;
  const google::protobuf::Message& request;
  std::chrono::milliseconds timeout;
  bool wait_for_server = false;
};

// One request, sent again while that may help. It must live until `on_end` runs, on `queue`.
template <typename Response>
class UnaryCall {
 public:
  using OnEnd = std::function<void(absl::StatusOr<Response>)>;

  UnaryCall(Connection& connection, grpc::CompletionQueue& queue)
      : connection_(connection), queue_(queue) {}

  void Start(const CallPlan& plan, OnEnd on_end) {
    on_end_ = std::move(on_end);
    path_ = MethodPath(plan.method);
    deadline_ = After(Clock::now(), plan.timeout);
    wait_for_server_ = plan.wait_for_server;
    status_ = CheckRequestSize(plan.request.ByteSizeLong());
    status_.Update(connection_.token_status());
    if (!status_.ok()) return alarm_.Set(&queue_, ToGrpc({}), &refused_);
    request_ = Serialize(plan.request);
    Attempt();
  }

 private:
  void Attempt() {
    reader_.reset();  // It lies in the memory of its context.
    grpc::ClientContext& context = context_.emplace();
    context.set_deadline(ToGrpc(deadline_));
    context.set_wait_for_ready(wait_for_server_);
    connection_.Authorize(context);
    reader_ = connection_.Stub<Response>().PrepareUnaryCall(&context, path_, request_, &queue_);
    reader_->StartCall();
    reader_->Finish(&response_, &outcome_, &finished_);
  }

  void OnFinished() {
    status_ = FromGrpc(outcome_);
    if (status_.ok()) connection_.NoteAnswer();
    if (!Retries::MayHelp(status_)) return End();
    const std::optional<Clock::time_point> next = retries_.Next(connection_);
    if (!next || *next >= deadline_) return End();
    alarm_.Set(&queue_, ToGrpc(*next), &rested_);
  }

  void End() {
    const OnEnd on_end = std::move(on_end_);  // It may destroy this.
    on_end(status_.ok() ? absl::StatusOr<Response>(std::move(response_)) : status_);
  }

  Connection& connection_;
  grpc::CompletionQueue& queue_;
  OnEnd on_end_;
  std::string path_;
  Clock::time_point deadline_;
  bool wait_for_server_ = false;
  grpc::ByteBuffer request_;
  Retries retries_;
  grpc::Alarm alarm_;
  absl::Status status_;

  std::optional<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> reader_;
  Response response_;
  grpc::Status outcome_;

  Completion finished_ = [this](bool) { OnFinished(); };
  Completion rested_ = [this](bool) { Attempt(); };
  Completion refused_ = [this](bool) { End(); };
};

// On the caller's thread, which saves waking another twice.
template <typename Response>
absl::StatusOr<Response> CallAndWait(Connection& connection, const CallPlan& plan) {
  grpc::CompletionQueue queue;
  std::optional<absl::StatusOr<Response>> result;
  UnaryCall<Response> call(connection, queue);
  call.Start(plan, [&](absl::StatusOr<Response> outcome) { result = std::move(outcome); });
  while (!result) RunNext(queue);
  return *std::move(result);
}

}  // namespace

Client::Client(ClientOptions options)
    : connection_(std::make_shared<Connection>(std::move(options))) {}

absl::Status Client::WaitForServer(std::chrono::milliseconds patience) const {
  absl::Status status =
      CallAndWait<v1::ListModelsResponse>(
          *connection_, {"ListModels", v1::ListModelsRequest(), patience, /*wait_for_server=*/true})
          .status();
  if (!absl::IsDeadlineExceeded(status)) return status;
  return absl::UnavailableError(absl::StrCat("no answer within ", patience.count() / 1e3, " s"));
}

absl::StatusOr<v1::DetectResponse> Client::Detect(const v1::DetectRequest& request) const {
  return CallAndWait<v1::DetectResponse>(*connection_,
                                         {"Detect", request, connection_->options().timeout});
}

void Client::DetectAsync(const v1::DetectRequest& request, OnResult on_result) const {
  Connection& connection = *connection_;
  connection.BeginCall();
  auto call = std::make_shared<UnaryCall<v1::DetectResponse>>(connection, connection.queue());
  // The call owns itself, through its callback.
  call->Start({"Detect", request, connection.options().timeout},
              [&connection, call, on_result = std::move(on_result)](auto result) {
                on_result(std::move(result));
                connection.EndCall();
              });
}

Stream Client::OpenStream(Stream::OnReply on_reply, StreamOptions options) const {
  return {connection_, std::move(on_reply), options};
}

absl::StatusOr<v1::ListModelsResponse> Client::ListModels() const {
  return CallAndWait<v1::ListModelsResponse>(
      *connection_, {"ListModels", v1::ListModelsRequest(), connection_->options().timeout});
}

}  // namespace spotter
