#pragma once

#include <optional>
#include <string>

#include <grpcpp/create_channel.h>

#include "spotter/v1/detection.grpc.pb.h"
#include "tests/e2e/calls.h"

namespace spotter::test {

// A small picture that is quick to run.
inline v1::DetectRequest StripRequest() {
  return RawRequest(v1::PIXEL_FORMAT_GRAY, 416, 96, std::string(size_t{416} * 96, 'x'));
}

// A connection of its own.
inline std::shared_ptr<grpc::Channel> Connect(const std::string& server) {
  grpc::ChannelArguments settings;
  settings.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  settings.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(server, grpc::InsecureChannelCredentials(), settings);
}

// One DetectStream. One thread may send while another reads.
class Camera {
 public:
  Camera(const RunningServer& server, std::string name)
      : name_(std::move(name)), stub_(Connect(server.grpc())) {
    context_.set_deadline(std::chrono::system_clock::now() + 4 * kForever);
    stream_ = stub_.DetectStream(&context_);
  }
  ~Camera() { context_.TryCancel(); }

  // Numbers the frames from 0.
  bool Send(v1::DetectRequest picture, bool keep = false) {
    v1::DetectStreamRequest request;
    picture.mutable_frame()->set_source(name_);
    picture.mutable_frame()->set_sequence(sent_++);
    *request.mutable_request() = std::move(picture);
    request.set_keep_every_frame(keep);
    return stream_->Write(request);
  }
  void SendNoMore() { stream_->WritesDone(); }
  int64_t sent() const { return sent_; }

  // Each reply must be for the next frame.
  std::optional<v1::DetectStreamResponse> Read() {
    v1::DetectStreamResponse reply;
    if (!stream_->Read(&reply)) return std::nullopt;
    EXPECT_EQ(reply.frame().source(), name_);
    EXPECT_EQ(reply.frame().sequence(), answered_++);
    return reply;
  }
  int64_t answered() const { return answered_; }

  grpc::StatusCode Finish() { return stream_->Finish().error_code(); }

 private:
  std::string name_;
  v1::DetectionService::Stub stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::DetectStreamRequest, v1::DetectStreamResponse>>
      stream_;
  int64_t sent_ = 0;
  int64_t answered_ = 0;
};

}  // namespace spotter::test
