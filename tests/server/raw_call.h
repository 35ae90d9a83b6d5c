#pragma once

#include <chrono>
#include <memory>
#include <string>

#include <absl/status/statusor.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "tests/support/await.h"

namespace spotter::test {

// A gRPC call taken one step at a time, in plain bytes, on a connection of its own.
class RawCall {
 public:
  static constexpr char kDetect[] = "/spotter.v1.DetectionService/Detect";
  static constexpr char kDetectStream[] = "/spotter.v1.DetectionService/DetectStream";

  // Sends the headers and nothing else.
  explicit RawCall(const std::string& server, const std::string& method = kDetect,
                   std::chrono::milliseconds timeout = kForever,
                   grpc_compression_algorithm compression = GRPC_COMPRESS_NONE,
                   bool reconnects = false)
      : stub_(Connect(server)) {
    context_.set_deadline(std::chrono::system_clock::now() + timeout);
    context_.set_wait_for_ready(reconnects);
    context_.set_compression_algorithm(compression);
    stream_ = stub_.PrepareCall(&context_, method, &queue_);
    stream_->StartCall(this);
    Complete();
  }

  ~RawCall() {
    Cancel();
    if (!finished_) Finish().IgnoreError();
  }

  RawCall& Send(const std::string& message) { return Send(grpc::Slice(message)); }
  // Calls may share a slice, which is not copied.
  RawCall& Send(const grpc::Slice& message) {
    stream_->WriteLast(grpc::ByteBuffer(&message, 1), {}, this);
    Complete();
    return *this;
  }

  // Leaves the call open for more. Returns whether it still is.
  bool Write(const std::string& message) {
    const grpc::Slice slice(message);
    stream_->Write(grpc::ByteBuffer(&slice, 1), this);
    return Complete();
  }

  RawCall& SendNothing() {
    stream_->WritesDone(this);
    Complete();
    return *this;
  }

  void Cancel() { context_.TryCancel(); }

  // The next message, or an empty string if there is none.
  std::string Read() {
    grpc::ByteBuffer buffer;
    grpc::Slice slice;
    stream_->Read(&buffer, this);
    if (!Complete() || !buffer.DumpToSingleSlice(&slice).ok()) return "";
    return {slice.begin(), slice.end()};
  }

  absl::Status Finish() {
    finished_ = true;
    grpc::Status status;
    stream_->Finish(&status, this);
    Complete();
    return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
  }

  // Reads the one reply, and finishes.
  template <typename Message>
  absl::StatusOr<Message> Result() {
    Message message;
    if (!message.ParseFromString(Read())) return absl::DataLossError("the reply is malformed");
    if (absl::Status status = Finish(); !status.ok()) return status;
    return message;
  }

 private:
  static std::shared_ptr<grpc::Channel> Connect(const std::string& server) {
    grpc::ChannelArguments settings;
    settings.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    settings.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    // A reply of over 1 KiB stays with the server until it is read.
    settings.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    settings.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 1024);
    return grpc::CreateCustomChannel(server, grpc::InsecureChannelCredentials(), settings);
  }

  bool Complete() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  bool finished_ = false;
};

}  // namespace spotter::test
