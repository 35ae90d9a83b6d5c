#include "server/grpc/call.h"

#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "kernels/status.h"
#include "proto/token.h"

namespace spotter::server {
namespace {

// A client gives up by its own clock, a little before the deadline as the server sees it.
constexpr std::chrono::milliseconds kDeadlineSkew{20};

// A status travels as a header, up to three bytes for one, and clients refuse headers over 8 KiB.
constexpr size_t kMaxStatusMessage = 2000;

// Parsed, a field of two bytes may take two hundred. Real requests have a few for each label.
constexpr int kMaxFields = 100'000;

// Takes a message's fields from `budget`. Returns false if that runs out, or at a fault.
bool CountFields(google::protobuf::io::CodedInputStream& input,
                 const google::protobuf::Descriptor& type, int& budget) {
  using Wire = google::protobuf::internal::WireFormatLite;
  while (const uint32_t tag = input.ReadTag()) {
    const auto* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const Wire::WireType wire_type = Wire::GetTagWireType(tag);
    if (--budget < 0 || wire_type == Wire::WIRETYPE_START_GROUP) return false;
    if (wire_type == Wire::WIRETYPE_LENGTH_DELIMITED && field != nullptr &&
        field->message_type() != nullptr) {
      const auto outside = input.ReadLengthAndPushLimit();
      if (!CountFields(input, *field->message_type(), budget)) return false;
      input.PopLimit(outside);
    } else {
      const int start = input.CurrentPosition();
      if (!Wire::SkipField(&input, tag)) return false;
      if (field != nullptr && field->is_packable()) budget -= input.CurrentPosition() - start;
    }
  }
  return budget >= 0 && input.ConsumedEntireMessage();
}

}  // namespace

void Call::Await(grpc::AsyncGenericService& service, std::list<Call>::iterator place) {
  place_ = place;
  context_.AsyncNotifyWhenDone(&closed_);
  service.RequestCall(&context_, &stream_, &queue_, &queue_, Expect(arrived_));
}

bool Call::Handle(Happening happening, bool ok) {
  using enum Happening;
  if (happening == kWritten || happening == kFinished) sending_since_.reset();
  if (happening == kWoken) const std::lock_guard wake_has_returned(wake_mutex_);
  if (happening == kArrived && ok) Expect(closed_);  // It comes only for a call that arrived.
  if (happening == kClosed && context_.IsCancelled()) NoteCancelled();
  if (handler_ != nullptr) {
    if (happening == kRead) handler_->OnRead(ok);
    if (happening == kWritten) handler_->OnWritten(ok);
    if (happening == kFinished) handler_->OnFinished(ok);
    if (happening == kWoken) handler_->OnWoken();
  }
  return --events_due_ > 0;
}

void Call::Tick(const Patience& patience, bool stopping) {
  if (cancelled_) return;
  if (sending_since_) {
    if (stopping) delayed_stop_by_ += kTick;
    if (Clock::now() - *sending_since_ >= patience.usual ||
        delayed_stop_by_ > patience.when_stopping) {
      context_.TryCancel();
      // gRPC reports nothing more while its write to a frozen client is stuck.
      return NoteCancelled();
    }
  }
  if (handler_ != nullptr) handler_->OnTick();
}

void Call::NoteCancelled() {
  if (!cancelled_.exchange(true) && handler_ != nullptr) handler_->OnCancelled();
}

void* Call::Expect(Event& event) {
  ++events_due_;
  return &event;
}

void* Call::ExpectSent(Event& event) {
  sending_since_ = Clock::now();
  return Expect(event);
}

void Call::Write(const grpc::ByteBuffer& message) { stream_.Write(message, ExpectSent(written_)); }

void Call::WriteAndFinish(const grpc::ByteBuffer& message) {
  stream_.WriteAndFinish(message, {}, grpc::Status::OK, ExpectSent(finished_));
}

void Call::Finish(const absl::Status& status) {
  stream_.Finish(ToGrpc(status), ExpectSent(finished_));
}

void Call::Wake() {
  const std::lock_guard lock(wake_mutex_);
  alarm_.Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), &woken_);
}

absl::Status Call::CheckWanted() const {
  const bool expired = std::chrono::system_clock::now() >= context_.deadline();
  return cancelled_ || expired ? WhyCancelled() : absl::OkStatus();
}

absl::Status Call::WhyCancelled() const {
  return std::chrono::system_clock::now() + kDeadlineSkew >= context_.deadline()
             ? absl::DeadlineExceededError("the deadline has passed")
             : absl::CancelledError("the client has cancelled the call");
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kMaxStatusMessage))};
}

grpc::ByteBuffer ToBytes(const google::protobuf::MessageLite& message) {
  const grpc::Slice bytes(message.SerializeAsString());
  return {&bytes, 1};
}

absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  int budget = kMaxFields;
  const bool counted = [&] {
    grpc::ProtoBufferReader reader(&bytes);
    google::protobuf::io::CodedInputStream input(&reader);
    return CountFields(input, *message.GetDescriptor(), budget);
  }();
  if (budget < 0) return Invalid("the request has over ", kMaxFields, " fields");
  using Traits = grpc::SerializationTraits<google::protobuf::MessageLite>;
  if (counted && Traits::Deserialize(&bytes, &message).ok()) return absl::OkStatus();
  return Invalid("the request is not a valid ", message.GetTypeName());
}

absl::Status CheckToken(const Gate& gate, const grpc::ServerContext& context) {
  const auto header = context.client_metadata().find(kTokenHeader);
  if (header == context.client_metadata().end()) return gate.Check("");
  return gate.Check({header->second.data(), header->second.size()});
}

}  // namespace spotter::server
