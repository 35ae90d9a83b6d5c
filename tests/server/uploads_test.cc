#include <atomic>
#include <deque>

#include <gmock/gmock.h>

#include "server/http/monitoring.h"
#include "server/http/server.h"
#include "tests/e2e/loopback_socket.h"
#include "tests/server/detect_calls.h"
#include "tests/server/held_job.h"
#include "tests/server/raw_call.h"
#include "tests/support/await.h"
#include "tests/support/status.h"

namespace spotter::server {
namespace {

using namespace std::chrono_literals;
using test::Await;
using test::Must;
using test::RawCall;
using test::Refused;
using testing::HasSubstr;
using testing::StartsWith;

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
