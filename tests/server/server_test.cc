// The server's parts in one process, where a test can hold the workers and shorten the timeouts.

#include <deque>
#include <future>

#include <gmock/gmock.h>

#include "server/core/address.h"
#include "server/core/backend.h"
#include "server/grpc/detect_loop.h"
#include "server/grpc/server.h"
#include "tests/server/raw_call.h"
#include "tests/support/status.h"

namespace spotter::server {
namespace {

using namespace std::chrono_literals;
using absl::StatusCode;
using test::Await;
using test::Must;
using test::RawCall;
using test::Refused;
using testing::HasSubstr;

TEST(Address, IsReadAsPeopleWriteIt) {
  EXPECT_EQ(ToString(Must(ResolveAddress("0.0.0.0:50051"))), "0.0.0.0:50051");
  EXPECT_EQ(ToString(Must(ResolveAddress("[::1]:0"))), "[::1]:0");
  EXPECT_EQ(ToString(Must(ResolveAddress("localhost:65535"))), "127.0.0.1:65535");
  for (const char* text : {"", "50051", ":50051", "localhost", "localhost:", "localhost:65536",
                           "localhost:-1", "localhost:http", "::1:80", "[]:80"}) {
    EXPECT_TRUE(Refused(ResolveAddress(text), "is not HOST:PORT")) << text;
  }
}

// Keeps its worker until it is released.
class HeldJob : public Scheduler::Job {
 public:
  explicit HeldJob(Scheduler& scheduler, bool out_of_memory = false)
      : out_of_memory_(out_of_memory) {
    scheduler.Submit(Must(scheduler.Admit()), *this);
  }

  absl::Status Release() {
    released_.set_value();
    return outcome_.get();
  }

  std::atomic<const Detector::Workspace*> workspace = nullptr;  // Set once it runs.

 private:
  absl::Status CheckWanted() const override { return absl::OkStatus(); }

  absl::Status Run(Detector::Workspace& given, std::chrono::nanoseconds /*queued*/) override {
    workspace = &given;
    release_.wait();
    if (out_of_memory_) throw std::bad_alloc();
    return absl::OkStatus();
  }

  // The promise leaves the job first, as the job may be gone once it is kept.
  void Finish(absl::Status status) override {
    std::promise(std::move(promise_)).set_value(std::move(status));
  }

  bool out_of_memory_;
  std::promise<void> released_;
  std::future<void> release_ = released_.get_future();
  std::promise<absl::Status> promise_;
  std::future<absl::Status> outcome_ = promise_.get_future();
};

TEST(Scheduler, QueuesInOrderAndRefusesWhenFull) {
  Scheduler scheduler(/*threads=*/1, /*max_queue=*/2);
  HeldJob first(scheduler);
  HeldJob second(scheduler);
  HeldJob third(scheduler);
  EXPECT_EQ(scheduler.load().admitted, 3);
  EXPECT_EQ(scheduler.load().queued, 2);
  EXPECT_TRUE(absl::IsResourceExhausted(scheduler.Admit().status()));

  Must(first.Release());
  EXPECT_TRUE(scheduler.Admit().ok());
  Await("the second job", [&] { return second.workspace != nullptr; });
  EXPECT_EQ(third.workspace, nullptr);

  scheduler.Close();
  EXPECT_TRUE(absl::IsUnavailable(scheduler.Admit().status()));
  Must(second.Release());
  Must(third.Release());
  EXPECT_EQ(scheduler.load().admitted, 0);
}

TEST(Scheduler, KeepsToOneWorkerUntilJobsOverlap) {
  Scheduler scheduler(/*threads=*/4, /*max_queue=*/0);
  HeldJob first(scheduler);
  Must(first.Release());
  for (int round = 0; round < 20; ++round) {
    HeldJob next(scheduler);
    Must(next.Release());
    EXPECT_EQ(next.workspace, first.workspace.load());
  }
  HeldJob held(scheduler);
  HeldJob beside(scheduler);
  Must(beside.Release());
  Must(held.Release());
  EXPECT_NE(beside.workspace, held.workspace.load());
}

TEST(Scheduler, OutlivesAJobThatRunsOutOfMemory) {
  Scheduler scheduler(/*threads=*/1, /*max_queue=*/0);
  EXPECT_TRUE(Refused(HeldJob(scheduler, /*out_of_memory=*/true).Release(), "no memory"));
  EXPECT_TRUE(HeldJob(scheduler).Release().ok());
}

class DetectCalls : public testing::Test {
 protected:
  void Start(int max_queue, const Patience& patience = {kLong, kLong, kLong}) {
    backend_.emplace(registry_, /*threads=*/1, max_queue);
    server_ = Must(GrpcServer::Start({"127.0.0.1", 0}, *backend_, patience));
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

  static absl::Status Complete(RawCall& call) {
    return call.Send(Request()).Result<v1::DetectResponse>().status();
  }
  absl::Status Detect() const {
    RawCall call(address_);
    return Complete(call);
  }

  void AwaitAdmitted(int count) {
    Await("admission", [&] { return backend_->scheduler.load().admitted == count; });
  }
  void AwaitCounted(const std::string& code) {
    const std::string line = "spotter_requests_total{code=\"" + code + "\"} 1\n";
    Await(line.c_str(), [&] { return absl::StrContains(backend_->metrics.Render(), line); });
  }

  static constexpr std::chrono::milliseconds kLong = 2 * test::kForever;

  Registry registry_ = Must(Registry::Load({DetectorOptions()}));
  std::optional<Backend> backend_;
  std::unique_ptr<GrpcServer> server_;
  std::string address_;
};

TEST_F(DetectCalls, AreAdmittedOrRefusedBeforeTheirRequestIsSent) {
  Start(/*max_queue=*/0);
  RawCall admitted(address_);
  AwaitAdmitted(1);
  EXPECT_EQ(RawCall(address_).Finish().code(), StatusCode::kResourceExhausted);
  EXPECT_TRUE(Complete(admitted).ok());
  EXPECT_TRUE(Detect().ok());
}

TEST_F(DetectCalls, ThatAreCancelledOrExpiredNeverReachTheDetector) {
  Start(/*max_queue=*/2);
  HeldJob blocker(backend_->scheduler);
  RawCall cancelled(address_);
  cancelled.Send(Request());
  RawCall expired(address_, RawCall::kDetect, 500ms);
  expired.Send(Request());
  Await("the queue", [&] { return backend_->scheduler.load().queued == 2; });
  EXPECT_THAT(backend_->metrics.Render(), HasSubstr("spotter_queue_depth 2\n"));
  cancelled.Cancel();
  EXPECT_EQ(expired.Finish().code(), StatusCode::kDeadlineExceeded);
  std::this_thread::sleep_for(100ms);  // The server's deadline is a moment later.

  Must(blocker.Release());
  AwaitCounted("CANCELLED");
  AwaitCounted("DEADLINE_EXCEEDED");
  EXPECT_THAT(backend_->metrics.Render(), HasSubstr("_count{stage=\"decode\"} 0\n"));
}

TEST_F(DetectCalls, ThatEndWithoutARequestFreeTheirPlace) {
  Start(/*max_queue=*/0);
  EXPECT_TRUE(Refused(RawCall(address_).SendNothing().Finish(), "without a request"));
  AwaitCounted("INVALID_ARGUMENT");
  RawCall leaving(address_);
  AwaitAdmitted(1);
  leaving.Cancel();
  AwaitCounted("CANCELLED");
  EXPECT_TRUE(Detect().ok());
}

TEST_F(DetectCalls, AreNotAwaitedByALoopThatStartsAfterItsStop) {
  Backend backend(registry_, /*threads=*/1, /*max_queue=*/0);
  grpc::ServerBuilder builder;
  DetectLoop loop(builder, backend, {});
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  ASSERT_NE(server, nullptr);
  server->Shutdown();
  loop.Stop();
  loop.Run();  // gRPC aborts if this uses a queue that has shut down.
}

TEST_F(DetectCalls, ThatNeverSendExpire) {
  Start(/*max_queue=*/0, {.usual = 50ms});
  EXPECT_TRUE(Refused(RawCall(address_).Finish(), "did not arrive within 50 ms"));
  EXPECT_EQ(backend_->scheduler.load().admitted, 0);
}

TEST_F(DetectCalls, ThatAreSlowToSendKeepOnlyHalfOfAFullServer) {
  Start(/*max_queue=*/3, {.usual = kLong, .when_full = 0ms});
  std::deque<RawCall> slow;
  for (int count = 1; count <= 4; ++count) {
    slow.emplace_back(address_);
    AwaitAdmitted(count);
  }
  EXPECT_TRUE(Detect().ok());
  EXPECT_TRUE(Refused(slow[3].Finish(), "slow to arrive"));

  const Scheduler::Ticket third_place = Must(backend_->scheduler.Admit());
  EXPECT_TRUE(Detect().ok());
  EXPECT_TRUE(Refused(slow[2].Finish(), "slow to arrive"));

  const Scheduler::Ticket fourth_place = Must(backend_->scheduler.Admit());
  EXPECT_TRUE(Refused(Detect(), "queue is full"));
  EXPECT_TRUE(Complete(slow[0]).ok());
  EXPECT_TRUE(Complete(slow[1]).ok());
}

TEST_F(DetectCalls, ThatNeverReadHoldNoPlaceAndExpire) {
  Start(/*max_queue=*/0, {.usual = 500ms});
  RawCall deaf(address_);
  deaf.Send(Request());
  AwaitCounted("OK");
  EXPECT_TRUE(Detect().ok());
  // A client learns of the end only by reading, which any sooner would let the reply through.
  std::this_thread::sleep_for(2s);
  EXPECT_EQ(deaf.Result<v1::DetectResponse>().status().code(), StatusCode::kCancelled);
}

TEST_F(DetectCalls, ThatAreQueuedAtAStopAreAnswered) {
  Start(/*max_queue=*/1);
  HeldJob blocker(backend_->scheduler);
  RawCall queued(address_);
  queued.Send(Request());
  AwaitAdmitted(2);
  const std::jthread stopping([&] { server_->Drain(); });
  Await("the stop", [&] { return backend_->scheduler.closed(); });
  EXPECT_EQ(Detect().code(), StatusCode::kUnavailable);
  Must(blocker.Release());
  EXPECT_GT(Must(queued.Result<v1::DetectResponse>()).detections_size(), 0);
}

}  // namespace
}  // namespace spotter::server
