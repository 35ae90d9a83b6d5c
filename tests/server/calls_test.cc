#include <deque>

#include <gmock/gmock.h>

#include "server/core/backend.h"
#include "server/core/scheduler.h"
#include "server/grpc/call_loop.h"
#include "tests/server/detect_calls.h"
#include "tests/server/held_job.h"
#include "tests/server/raw_call.h"
#include "tests/support/await.h"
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
  Backend backend(*models_, {});
  grpc::ServerBuilder builder;
  CallLoop loop(builder, backend);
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

  const Scheduler::Ticket third_place = Must(backend_->scheduler.Admit("third"));
  EXPECT_TRUE(Detect().ok());
  EXPECT_TRUE(Refused(slow[2].Finish(), "slow to arrive"));

  const Scheduler::Ticket fourth_place = Must(backend_->scheduler.Admit(""));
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
  const std::jthread stopping([&] { backend_->reception.Drain(); });
  Await("the stop", [&] { return backend_->scheduler.closed(); });
  EXPECT_EQ(Detect().code(), StatusCode::kUnavailable);
  Must(blocker.Release());
  EXPECT_GT(Must(queued.Result<v1::DetectResponse>()).detections_size(), 0);
}

}  // namespace
}  // namespace spotter::server
