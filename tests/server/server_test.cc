// The server's parts in one process, where a test can hold the workers and shorten the timeouts.

#include <deque>
#include <future>
#include <map>

#include <gmock/gmock.h>

#include "server/core/address.h"
#include "server/core/backend.h"
#include "server/grpc/call_loop.h"
#include "server/grpc/server.h"
#include "server/http/monitoring.h"
#include "server/http/server.h"
#include "tests/e2e/loopback_socket.h"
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
using testing::StartsWith;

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
  explicit HeldJob(Scheduler& scheduler, const std::string& caller = "", bool out_of_memory = false)
      : out_of_memory_(out_of_memory) {
    scheduler.Submit(Must(scheduler.Admit(caller)), *this);
  }

  absl::Status Release() {
    released_ = true;
    return outcome_.get();
  }
  // As between two tiles.
  void Pause() { pauses_ = true; }

  std::atomic<const Detector::Workspace*> workspace = nullptr;  // Set once it runs.

 private:
  absl::Status CheckWanted() const override { return absl::OkStatus(); }

  absl::Status Run(const Scheduler::Turn& turn) override {
    workspace = &turn.workspace;
    Await("the release", [&] {
      if (pauses_.exchange(false)) Must(turn.check_wanted());
      return released_.load();
    });
    if (out_of_memory_) throw std::bad_alloc();
    return absl::OkStatus();
  }

  // The promise leaves the job first, as the job may be gone once it is kept.
  void Finish(absl::Status status) override {
    std::promise(std::move(promise_)).set_value(std::move(status));
  }

  bool out_of_memory_;
  std::atomic<bool> released_ = false;
  std::atomic<bool> pauses_ = false;
  std::promise<absl::Status> promise_;
  std::future<absl::Status> outcome_ = promise_.get_future();
};

TEST(Scheduler, QueuesInOrderAndRefusesWhenFull) {
  Scheduler scheduler({.threads = 1, .max_queue = 2});
  HeldJob first(scheduler);
  HeldJob second(scheduler);
  HeldJob third(scheduler);
  EXPECT_EQ(scheduler.load().admitted, 3);
  EXPECT_EQ(scheduler.load().queued, 2);
  EXPECT_TRUE(absl::IsResourceExhausted(scheduler.Admit("").status()));

  Must(first.Release());
  EXPECT_TRUE(scheduler.Admit("").ok());
  Await("the second job", [&] { return second.workspace != nullptr; });
  EXPECT_EQ(third.workspace, nullptr);

  scheduler.Close();
  EXPECT_TRUE(absl::IsUnavailable(scheduler.Admit("").status()));
  Must(second.Release());
  Must(third.Release());
  EXPECT_EQ(scheduler.load().admitted, 0);
}

TEST(Scheduler, GivesCallersTurnsThoughOneHasFilledIt) {
  Scheduler scheduler({.threads = 1, .max_queue = 3});
  std::deque<HeldJob> flood;
  for (int job = 0; job < 4; ++job) flood.emplace_back(scheduler, "flood");
  HeldJob modest(scheduler, "modest");
  EXPECT_TRUE(absl::IsResourceExhausted(scheduler.Admit("flood").status()));
  Must(flood[0].Release());
  EXPECT_TRUE(absl::IsResourceExhausted(scheduler.Admit("flood").status()));
  Must(flood[1].Release());
  Await("the other caller's turn", [&] { return modest.workspace != nullptr; });
  EXPECT_EQ(flood[2].workspace, nullptr);
  for (HeldJob* job : {&modest, &flood[2], &flood[3]}) Must(job->Release());
}

TEST(Scheduler, NoticesAStuckWorker) {
  Scheduler scheduler({.stuck_after_ms = 20});
  HeldJob job(scheduler);
  Await("the alarm", [&] { return scheduler.HasStuckWorker(); });
  EXPECT_EQ(HealthOf(scheduler, "").status(), grpc::health::v1::HealthCheckResponse::NOT_SERVING);
  Must(job.Release());
  std::this_thread::sleep_for(40ms);
  EXPECT_FALSE(scheduler.HasStuckWorker());
}

TEST(Scheduler, RunsAnotherCallersJobInThePausesOfALongOne) {
  Scheduler scheduler({.threads = 1});
  HeldJob tiled(scheduler, "flood");
  HeldJob next(scheduler, "flood");
  Await("the first", [&] { return tiled.workspace != nullptr; });
  HeldJob modest(scheduler, "modest");
  tiled.Pause();
  Must(modest.Release());
  EXPECT_NE(modest.workspace, tiled.workspace.load());
  EXPECT_EQ(next.workspace, nullptr);
  Must(tiled.Release());
  Must(next.Release());
}

class IntakeTest : public testing::Test {
 protected:
  static constexpr int64_t kMiB = 1 << 20;

  // Each is known by its index, and its connection by the port.
  void Claim(int port, int64_t mib, Intake::Kind kind = Intake::Kind::kStream) {
    const auto index = claims_.size();
    connections_.push_back(intake_.Join(absl::StrCat("ipv4:127.0.0.1:", port)));
    claims_.emplace_back().emplace(
        intake_, *connections_.back(), kind, mib * kMiB,
        [this, index] { absl::StrAppend(&begun_, index); },
        [this, index](const absl::Status& status) {
          refusals_[index] = std::string(status.message());
          claims_[index].reset();
        });
  }
  std::string Begun(const std::optional<ReceivedBytes>& survey = {}) {
    if (survey) intake_.Survey(*survey);
    intake_.BeginReads();
    return begun_;
  }

  Intake intake_{100 * kMiB};
  std::vector<std::shared_ptr<Intake::Connection>> connections_;
  std::deque<std::optional<Intake::Claim>> claims_;
  std::string begun_;
  std::map<size_t, std::string> refusals_;
};

TEST_F(IntakeTest, GivesRoomFirstToThoseWhoHaveNone) {
  for (int i = 0; i < 3; ++i) Claim(1, 40);
  Claim(2, 40);
  Claim(3, 40, Intake::Kind::kCall);
  Claim(4, 1);
  EXPECT_EQ(Begun(), "015");
  claims_[0]->Arrived(40 * kMiB);
  claims_[1]->Arrived(15 * kMiB);
  EXPECT_EQ(Begun(), "0154");
  EXPECT_EQ(intake_.held_bytes(), 55 * kMiB);
  claims_[0].reset();
  EXPECT_EQ(Begun(), "01543");
}

TEST_F(IntakeTest, WaitsForSlowUploadsButNotForSilentCameras) {
  // Two uploads, a large frame that is held back, a small one, and nothing.
  for (int port = 0; port < 5; ++port) Claim(port, 40);
  const auto survey = [&](int64_t first, int64_t second) {
    return Begun(ReceivedBytes{{0, first * kMiB}, {1, second * kMiB}, {2, kMiB}, {3, 90'000}});
  };
  EXPECT_EQ(survey(1, 1), "01");
  for (int mib = 2; mib < 30; ++mib) EXPECT_EQ(survey(mib, mib), "0134");
  EXPECT_EQ(survey(30, 29), "01342");
  EXPECT_THAT(refusals_, testing::IsEmpty());
}

TEST_F(IntakeTest, RefusesOnlyWhatOverrunsItWhenSilentCamerasWake) {
  ReceivedBytes received;
  for (int port = 0; port < 6; ++port) {
    Claim(port, 1);
    received[port] = 300;
  }
  Begun(received);
  Begun(ReceivedBytes{
      {0, 50 * kMiB}, {1, 38 * kMiB}, {2, 36 * kMiB}, {3, 35 * kMiB}, {4, 90'000}, {5, 300}});
  using testing::Pair;
  EXPECT_THAT(refusals_,
              testing::ElementsAre(Pair(0, HasSubstr("40 MiB")), Pair(2, HasSubstr("busy")),
                                   Pair(3, HasSubstr("busy"))));
}

TEST_F(IntakeTest, DoesNotBlameASilentCameraForItsConnectionsRefusedCalls) {
  Claim(1, 1);
  for (int64_t survey = 1; survey < 10; ++survey) {
    intake_.Join("ipv4:127.0.0.1:1");
    Begun(ReceivedBytes{{1, survey * 20 * kMiB}});
  }
  EXPECT_THAT(refusals_, testing::IsEmpty());
}

TEST(ReceivedBytes, LeaveOutAPortThatTwoConnectionsHaveAsTheirPeers) {
  const auto models = Must(ModelStore::Load({DetectorOptions()}));
  Backend backend(*models, {});
  auto http = Must(HttpServer::Start({"127.0.0.1", 0}, {}, backend));
  const int port = http->address().port;
  const test::LoopbackSocket first(ToString(http->address()));
  EXPECT_TRUE(CountReceivedBytes().contains(port));
  const test::LoopbackSocket second(ToString(http->address()));
  EXPECT_FALSE(CountReceivedBytes().contains(port));
}

TEST(Scheduler, KeepsToOneWorkerUntilJobsOverlap) {
  Scheduler scheduler({.threads = 4, .max_queue = 0});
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
  Scheduler scheduler({.threads = 1, .max_queue = 0});
  EXPECT_TRUE(Refused(HeldJob(scheduler, "", /*out_of_memory=*/true).Release(), "no memory"));
  EXPECT_TRUE(HeldJob(scheduler).Release().ok());
}

class DetectCalls : public testing::Test {
 protected:
  void Start(int max_queue, const Patience& patience = {kLong, kLong, kLong},
             int buffered_mib = 400) {
    backend_.emplace(*models_, Limits{.max_queue = max_queue, .max_buffered_mib = buffered_mib}, "",
                     patience);
    server_ = Must(GrpcServer::Start({"127.0.0.1", 0}, {}, *backend_));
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
  void AwaitMetric(const std::string& line) {
    Await(line.c_str(), [&] { return backend_->metrics.Render().contains(line + "\n"); });
  }
  void AwaitCounted(const std::string& code, int count = 1) {
    AwaitMetric(absl::StrCat("spotter_requests_total{code=\"", code, "\"} ", count));
  }

  static constexpr std::chrono::milliseconds kLong = 2 * test::kForever;

  std::unique_ptr<ModelStore> models_ = Must(ModelStore::Load({DetectorOptions()}));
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

// Pictures that are posted over HTTP, beside calls.
class Uploads : public DetectCalls {
 protected:
  static constexpr size_t kMiB = 1 << 20;

  void Start(int max_queue, const Patience& patience = {kLong, kLong, kLong}) {
    DetectCalls::Start(max_queue, patience, /*buffered_mib=*/80);
    HttpRoutes routes = MonitoringRoutes(*backend_, {});
    routes["/"] = {.posted = true, .compute = [this](const HttpRequest& request, const auto&) {
                     ++runs_;
                     return HttpReply{.body = request.body};
                   }};
    http_ = Must(HttpServer::Start({"127.0.0.1", 0}, routes, *backend_));
  }

  const test::LoopbackSocket& Connect() {
    return sockets_.emplace_back(ToString(http_->address()));
  }
  // Sends the headers.
  const test::LoopbackSocket& Offer(size_t bytes = 1) {
    return Connect().Send(absl::StrCat(
        "POST / HTTP/1.1\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Length: ", bytes,
        "\r\n\r\n"));
  }
  // Also waits until the server asks for the body.
  const test::LoopbackSocket& Begin(size_t bytes = 1) {
    const test::LoopbackSocket& socket = Offer(bytes);
    EXPECT_THAT(socket.ReadSome(), StartsWith("HTTP/1.1 100"));
    return socket;
  }
  static testing::Matcher<std::string> Is(int status, const std::string& text = "") {
    return testing::AllOf(StartsWith(absl::StrCat("HTTP/1.1 ", status)), HasSubstr(text));
  }

  std::atomic<int> runs_ = 0;
  std::unique_ptr<HttpServer> http_;
  std::deque<test::LoopbackSocket> sockets_;
};

TEST_F(Uploads, ShareThePlacesWithCalls) {
  Start(/*max_queue=*/0);
  const auto& upload = Begin();
  EXPECT_TRUE(Refused(Detect(), "queue is full"));
  EXPECT_THAT(upload.Send("x").ReadToEnd(), Is(200));
  RawCall call(address_);
  AwaitAdmitted(1);
  EXPECT_THAT(Offer().ReadToEnd(), Is(503, "queue is full"));
  AwaitCounted("RESOURCE_EXHAUSTED", 2);
}

TEST_F(Uploads, AndCallsGiveWayToEachOtherWhenSlow) {
  Start(/*max_queue=*/0, {.usual = kLong, .when_full = 0ms});
  const auto& slow_upload = Begin();
  RawCall slow_call(address_);
  EXPECT_THAT(slow_upload.ReadToEnd(), Is(503, "slow to arrive"));
  EXPECT_THAT(Begin().Send("x").ReadToEnd(), Is(200));
  EXPECT_TRUE(Refused(slow_call.Finish(), "slow to arrive"));
}

TEST_F(Uploads, ThatNeverArriveExpire) {
  Start(/*max_queue=*/0, {.usual = 500ms});
  EXPECT_THAT(Begin(2).Send("x").ReadToEnd(), Is(408, "within 500 ms"));
  EXPECT_EQ(backend_->scheduler.load().admitted, 0);
}

TEST_F(Uploads, WaitForRoomAndAreCountedInIt) {
  Start(/*max_queue=*/4);
  HeldJob blocker(backend_->scheduler);
  const auto& held = Begin(40 * kMiB);
  Begin(39 * kMiB);
  const auto& waiting = Offer(2 * kMiB);
  Await("the wait", [&] {
    const Reception::Lock lock(backend_->reception);
    return backend_->reception.intake().has_waiting();
  });
  Begin(kMiB);  // A small one does not wait.
  held.Send(std::string(40 * kMiB, 'x'));
  AwaitMetric(absl::StrCat("spotter_buffered_bytes ", 40 * kMiB));
  Must(blocker.Release());
  EXPECT_THAT(waiting.ReadSome(), Is(100));
  AwaitMetric("spotter_buffered_bytes 0");
}

TEST_F(Uploads, ThatAreSlowKeepOnlyHalfOfTheRoom) {
  Start(/*max_queue=*/4, {.usual = kLong, .when_full = 0ms});
  const auto& older = Begin(40 * kMiB);
  const auto& newer = Begin(40 * kMiB);
  Begin(2 * kMiB);
  EXPECT_THAT(newer.ReadToEnd(), Is(503, "slow to arrive"));
  EXPECT_THAT(older.Send(std::string(40 * kMiB, 'x')).ReadSome(), Is(200));
}

TEST_F(Uploads, WhoseClientHasLeftAreNotRun) {
  Start(/*max_queue=*/2);
  HeldJob blocker(backend_->scheduler);
  Begin().Send("x");
  Begin(2).Send("x");
  AwaitMetric("spotter_queue_depth 1");
  sockets_.clear();
  AwaitCounted("CANCELLED");
  Must(blocker.Release());
  AwaitCounted("CANCELLED", 2);
  EXPECT_EQ(runs_, 0);
}

TEST_F(Uploads, NeitherDelayProbesNorAreClosedForThem) {
  Start(/*max_queue=*/2);
  HeldJob blocker(backend_->scheduler);
  const auto& queued = Begin().Send("x");
  const auto& arriving = Begin();
  for (size_t count = 0; count < HttpServer::kMaxConnections; ++count) Connect();
  EXPECT_THAT(Connect().Send("GET /metrics HTTP/1.0\r\n\r\n").ReadToEnd(),
              HasSubstr("spotter_requests_in_flight 3\n"));
  Must(blocker.Release());
  EXPECT_THAT(queued.ReadToEnd(), Is(200));
  EXPECT_THAT(arriving.Send("x").ReadToEnd(), Is(200));
}

TEST_F(Uploads, AreAnsweredAtAStopWhichNoClientHoldsUp) {
  Start(/*max_queue=*/3, {.usual = 2 * kLong, .when_full = kLong, .when_stopping = 500ms});
  HeldJob blocker(backend_->scheduler);
  const auto& queued = Begin().Send("x");
  const auto& stalled = Begin();
  Begin(30 * kMiB).Send(std::string(30 * kMiB, 'x'));  // It never reads its reply.
  AwaitMetric("spotter_queue_depth 2");
  auto stopped = std::async(std::launch::async, [&] { backend_->reception.Drain(); });
  EXPECT_THAT(stalled.ReadToEnd(), Is(503, "stopping"));
  EXPECT_THAT(Offer().ReadToEnd(), Is(503, "stopping"));
  Must(blocker.Release());
  EXPECT_THAT(queued.ReadToEnd(), Is(200));
  EXPECT_EQ(stopped.wait_for(test::kForever), std::future_status::ready);
}

}  // namespace
}  // namespace spotter::server
