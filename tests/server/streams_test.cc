#include <deque>

#include <gmock/gmock.h>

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

class DetectCallsAsStreams : public DetectCalls {
 protected:
  static std::string Frame(int sequence, bool keep = false) {
    v1::DetectStreamRequest frame;
    frame.mutable_request()->ParseFromString(Request());
    frame.mutable_request()->mutable_frame()->set_sequence(sequence);
    frame.set_keep_every_frame(keep);
    return frame.SerializeAsString();
  }

  // Each reply's sequence, and the first letter of its outcome.
  static std::string Replies(RawCall& stream) {
    std::string summary;
    for (v1::DetectStreamResponse reply;
         reply.ParseFromString(stream.Read()) && reply.has_frame();) {
      absl::StrAppend(&summary, reply.frame().sequence(),
                      reply.has_result()    ? "r"
                      : reply.has_skipped() ? "s"
                                            : "e");
    }
    return summary;
  }

  void AwaitBuffered(size_t bytes) { AwaitMetric(absl::StrCat("spotter_buffered_bytes ", bytes)); }
};

TEST_F(DetectCallsAsStreams, RunOnlyTheNewestFrameUnlessItIsToBeKept) {
  Start(/*max_queue=*/0);
  HeldJob blocker(backend_->scheduler);
  RawCall stream(address_, RawCall::kDetectStream);
  for (const std::string& frame : {Frame(1), Frame(2), Frame(3) + "\xff", Frame(4), Frame(5, true)})
    stream.Write(frame);
  AwaitMetric("spotter_source_skips_total{source=\"\"} 3");
  stream.Write(Frame(6));
  stream.SendNothing();
  Must(blocker.Release());
  EXPECT_EQ(Replies(stream), "1s2s3e4s5r6r");
  EXPECT_TRUE(stream.Finish().ok());
}

TEST_F(DetectCallsAsStreams, GoOnReadingWhenWaitingFramesCrowdTheMemory) {
  Start(/*max_queue=*/0);
  v1::DetectStreamRequest large;
  large.ParseFromString(Frame(1));
  v1::RawImage& raw = *large.mutable_request()->mutable_raw();
  raw.set_width(6000);
  raw.set_height(6000);
  raw.mutable_data()->resize(size_t{6000} * 6000);
  const std::string frame = large.SerializeAsString();
  HeldJob blocker(backend_->scheduler);
  std::deque<RawCall> cameras;
  while (cameras.size() < 14) cameras.emplace_back(address_, RawCall::kDetectStream);
  for (int round = 0; round < 2; ++round) {
    for (RawCall& camera : cameras) EXPECT_TRUE(camera.Write(frame));
  }
  // Six fill half of the memory. Each of those is replaced once, and the others are all skipped.
  AwaitMetric("spotter_source_skips_total{source=\"\"} 22");
  AwaitBuffered(6 * frame.size());
  Must(blocker.Release());
}

TEST_F(DetectCallsAsStreams, ThatNeverReadHoldLittleAndAreCutOff) {
  Start(/*max_queue=*/0, {.usual = 3s});
  RawCall deaf(address_, RawCall::kDetectStream);
  int accepted = 0;
  std::jthread sender([&] {
    while (deaf.Write(Frame(1, /*keep=*/true))) ++accepted;
  });
  AwaitMetric("spotter_streams 1");
  EXPECT_TRUE(Detect().ok());
  AwaitMetric("spotter_streams 0");
  sender.join();
  // gRPC's own window, and the few that the stream has taken.
  EXPECT_LT(accepted * Frame(1).size(), 2 * kWindowBytes);
  AwaitBuffered(0);
  EXPECT_THAT(backend_->metrics.Render(),
              testing::ContainsRegex("_count\\{stage=\"network\"\\} [1-5]\n"));
}

TEST_F(DetectCallsAsStreams, ThatAreCancelledNeverReachTheDetector) {
  Start(/*max_queue=*/0);
  HeldJob blocker(backend_->scheduler);
  RawCall stream(address_, RawCall::kDetectStream);
  stream.Write(Frame(1));
  AwaitBuffered(Frame(1).size());
  stream.Cancel();
  std::this_thread::sleep_for(2s);  // Nothing shows when the server has heard of it.
  Must(blocker.Release());
  AwaitCounted("CANCELLED");
  AwaitBuffered(0);
  AwaitMetric("spotter_streams 0");
}

TEST_F(DetectCallsAsStreams, HaveWhatTheySentAnsweredAtAStop) {
  Start(/*max_queue=*/0);
  HeldJob blocker(backend_->scheduler);
  RawCall stream(address_, RawCall::kDetectStream);
  stream.Write(Frame(1, /*keep=*/true));
  stream.Write(Frame(2, /*keep=*/true));
  AwaitBuffered(2 * Frame(1, true).size());
  const std::jthread stopping([&] { backend_->reception.Drain(); });
  Await("the stop", [&] { return backend_->scheduler.closed(); });
  Must(blocker.Release());
  EXPECT_EQ(Replies(stream), "1r2r");
  EXPECT_EQ(stream.Finish().code(), StatusCode::kUnavailable);
}

}  // namespace
}  // namespace spotter::server
