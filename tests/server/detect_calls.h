#pragma once

#include <gmock/gmock.h>

#include "server/core/backend.h"
#include "server/grpc/server.h"
#include "tests/server/raw_call.h"
#include "tests/support/await.h"
#include "tests/support/status.h"

namespace spotter::server {

// The server's parts in one process, where a test can hold the workers and shorten the timeouts.
class DetectCalls : public testing::Test {
 protected:
  void Start(int max_queue, const Patience& patience = {kLong, kLong, kLong},
             int buffered_mib = 400) {
    backend_.emplace(*models_, Limits{.max_queue = max_queue, .max_buffered_mib = buffered_mib}, "",
                     patience);
    server_ = test::Must(GrpcServer::Start({"127.0.0.1", 0}, {}, *backend_));
    address_ = ToString(server_->address());
  }

  // A small picture, with a reply of several KiB.
  static std::string Request() {
    v1::DetectRequest request;
    request.mutable_raw()->set_format(v1::PIXEL_FORMAT_GRAY);
    request.mutable_raw()->set_width(64);
    request.mutable_raw()->set_height(64);
    request.mutable_raw()->set_data(std::string(size_t{64} * 64, 'x'));
    request.mutable_options()->set_min_score(0);
    request.mutable_options()->set_max_overlap_iou(1);
    request.mutable_options()->set_max_detections(300);
    return request.SerializeAsString();
  }

  static absl::Status Complete(test::RawCall& call) {
    return call.Send(Request()).Result<v1::DetectResponse>().status();
  }
  absl::Status Detect() const {
    test::RawCall call(address_);
    return Complete(call);
  }

  void AwaitAdmitted(int count) {
    test::Await("admission", [&] { return backend_->scheduler.load().admitted == count; });
  }
  void AwaitMetric(const std::string& line) {
    test::Await(line.c_str(), [&] { return backend_->metrics.Render().contains(line + "\n"); });
  }
  void AwaitCounted(const std::string& code, int count = 1) {
    AwaitMetric(absl::StrCat("spotter_requests_total{code=\"", code, "\"} ", count));
  }

  static constexpr std::chrono::milliseconds kLong = 2 * test::kForever;

  std::unique_ptr<ModelStore> models_ = test::Must(ModelStore::Load({DetectorOptions()}));
  std::optional<Backend> backend_;
  std::unique_ptr<GrpcServer> server_;
  std::string address_;
};

}  // namespace spotter::server
