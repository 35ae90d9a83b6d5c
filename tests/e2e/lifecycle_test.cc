// How the server starts and stops.

#include <gmock/gmock.h>

#include "grpc/health/v1/health.pb.h"
#include "tests/e2e/camera.h"
#include "tests/server/raw_call.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using absl::StatusCode;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using grpc::health::v1::HealthCheckResponse;

TEST(Server, TurnsUnreadyAndFinishesAcceptedWorkOnSigterm) {
  RunningServer server;
  const std::string request = FileRequest().SerializeAsString();
  RawCall accepted(server.grpc());
  RawCall stalled(server.grpc());
  RawCall watcher(server.grpc(), "/grpc.health.v1.Health/Watch");
  const LoopbackSocket silent_grpc(server.grpc());
  const LoopbackSocket silent_http(server.http());
  const auto watch = [&] {
    HealthCheckResponse update;
    update.ParseFromString(watcher.Read());
    return update.status();
  };
  watcher.Send("");
  EXPECT_EQ(watch(), HealthCheckResponse::SERVING);
  AwaitInFlight(server, 2);

  server.Signal(SIGTERM);
  EXPECT_EQ(watch(), HealthCheckResponse::NOT_SERVING);
  EXPECT_THAT(server.Get("/readyz"), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(server.Get("/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(RawCall(server.grpc()).Finish().code(), StatusCode::kUnavailable);
  EXPECT_EQ(Must(accepted.Send(request).Result<v1::DetectResponse>()).detections().at(0).label(),
            "person");
  EXPECT_TRUE(Refused(stalled.Finish(), "the server is stopping"));
  EXPECT_EQ(server.Wait(), 0);
}

// The HTTP/2 bytes of a client that makes `count` calls and has room for all their replies.
std::string PipelinedCalls(const v1::DetectRequest& request, int count) {
  enum Type : char { kData = 0, kHeaders = 1, kSettings = 4, kWindowUpdate = 8 };
  enum Flag : char { kNone = 0, kEndStream = 1, kEndHeaders = 4 };
  const auto word = [](uint32_t value) {
    value = htonl(value);
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const auto frame = [&](Type type, Flag flag, int stream, const std::string& body) {
    return word(body.size() << 8 | type) + static_cast<char>(flag) + word(stream) + body;
  };
  const auto text = [](const std::string& value) {
    return static_cast<char>(value.size()) + value;
  };
  const auto header = [&](const char* name, const char* value) {
    return '\0' + text(name) + text(value);
  };
  const std::string headers = header(":method", "POST") + header(":scheme", "http") +
                              header(":path", RawCall::kDetect) + header(":authority", "test") +
                              header("content-type", "application/grpc") + header("te", "trailers");
  const std::string message = '\0' + word(request.ByteSizeLong()) + request.SerializeAsString();
  const std::string initial_window = {0, 4};
  std::string bytes = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" +
                      frame(kSettings, kNone, 0, initial_window + word(1 << 30)) +
                      frame(kWindowUpdate, kNone, 0, word(1 << 30));
  for (int stream = 1; stream < 2 * count; stream += 2) {
    bytes +=
        frame(kHeaders, kEndHeaders, stream, headers) + frame(kData, kEndStream, stream, message);
  }
  return bytes;
}

TEST(Server, StopsThoughAFrozenClientHasFilledItsSocket) {
  RunningServer server({"--max-queue", "4096"});
  v1::DetectRequest request = RawRequest(v1::PIXEL_FORMAT_GRAY, 1, 1, "x");
  request.mutable_options()->set_min_score(0);
  request.mutable_options()->set_max_overlap_iou(1);
  request.mutable_options()->set_max_detections(10000);
  // Linux buffers up to 4 MiB for a socket.
  const int calls = (6 << 20) / Must(server.client().Detect(request)).ByteSizeLong();
  const LoopbackSocket frozen(server.grpc());
  frozen.Send(PipelinedCalls(request, calls));
  Await("the replies", [&] {
    double ended = server.Metric(R"(spotter_requests_total{code="OK"})");
#ifdef __SANITIZE_ADDRESS__
    // The work is so slow here that the frozen client's last calls may be cancelled first.
    ended += server.Metric(R"(spotter_requests_total{code="CANCELLED"})");
#endif
    return ended > calls;
  });
  server.Signal(SIGTERM);
  EXPECT_EQ(server.Wait(), 0);
}

TEST(Server, TellsEveryCallThatCrossesItsStopToRetry) {
  for (int round = 0; round < 3; ++round) {
    RunningServer server;
    const auto channel = Connect(server.grpc());
    std::vector<std::jthread> callers(8);
    std::atomic<int> served = 0;
    for (std::jthread& caller : callers) {
      caller = std::jthread([&](const std::stop_token& stop) {
        v1::DetectionService::Stub stub(channel);
        while (!stop.stop_requested()) {
          grpc::ClientContext context;
          v1::DetectResponse response;
          const grpc::Status status = stub.Detect(&context, StripRequest(), &response);
          served += status.ok() ? 1 : 0;
          EXPECT_THAT(status.error_code(), testing::AnyOf(grpc::OK, grpc::UNAVAILABLE));
        }
      });
    }
    Await("some calls", [&] { return served > 8; });
    server.Signal(SIGTERM);
    EXPECT_EQ(server.Wait(), 0);
  }
}

TEST(Server, RenewsOldConnectionsAndCutsNoCallOff) {
  const RunningServer server({"--max-connection-age-s", "1"});
  RawCall slow(server.grpc());
  AwaitInFlight(server, 1);
  const auto channel = Connect(server.grpc());
  for (int renewal = 0; renewal < 2; ++renewal) {
    grpc::ClientContext context;
    v1::DetectResponse response;
    EXPECT_TRUE(
        v1::DetectionService::Stub(channel).Detect(&context, StripRequest(), &response).ok());
    Await("the connection's end", [&] { return channel->GetState(false) == GRPC_CHANNEL_IDLE; });
  }
  Must(slow.Send(StripRequest().SerializeAsString()).Result<v1::DetectResponse>());
}

TEST(Server, EndsAnOldStreamOnceItsFramesAreAnswered) {
  const RunningServer server({"--max-connection-age-s", "1"});
  const RunningServer ageless({"--max-connection-age-s", "0"});
  Camera lasting(ageless, "lasting");
  Camera silent(server, "silent");
  Camera busy(server, "busy");
  std::jthread sender([&] {
    while (busy.Send(StripRequest(), /*keep=*/true)) {
    }
  });
  while (const auto reply = busy.Read()) EXPECT_TRUE(reply->has_result());
  sender.join();
  EXPECT_EQ(busy.Finish(), grpc::UNAVAILABLE);
  EXPECT_EQ(silent.Finish(), grpc::UNAVAILABLE);
  EXPECT_EQ(server.Metric(R"(spotter_stage_duration_seconds_count{stage="network"})"),
            busy.answered());
  EXPECT_EQ(server.Metric(R"(spotter_requests_total{code="UNAVAILABLE"})"), 0);
  EXPECT_TRUE(lasting.Send(StripRequest()) && lasting.Read());
}

TEST(Server, StopsCleanlyOnSigint) {
  RunningServer server;
  server.Signal(SIGINT);
  EXPECT_EQ(server.Wait(), 0);
}

TEST(Server, RefusesToStartAndSaysWhy) {
  const RunningServer other;
  const auto expect = [](const Strings& flags, int exit_code, const std::string& cause,
                         const Strings& environment = {}) {
    ServerProcess server(flags, environment);
    EXPECT_EQ(server.Wait(), exit_code) << cause;
    EXPECT_THAT(server.err(), AllOf(HasSubstr(cause), Not(HasSubstr("ready:"))));
  };
  const std::string port = other.grpc().substr(other.grpc().find(':'));
  expect({"--grpc", other.grpc()}, 1, "--grpc: cannot listen on " + other.grpc());
  expect({"--grpc", "localhost" + port}, 1, "--grpc: cannot listen on " + other.grpc());
  expect({"--http", other.http()}, 1, "--http: cannot listen on " + other.http());
  expect({"--grpc", "50051"}, 1, "is not HOST:PORT");
  expect({"--device", "cuda"}, 1, "\"cuda\" is no device");
  expect({"--max-isa", "mmx"}, 1, "unknown instruction set");
  expect({"--family", "nonesuch"}, 1, "nonesuch");
  expect({"--model", "missing.onnx"}, 1, "missing.onnx");
  expect({"--model", SPOTTER_PHOTO}, 1, "astronaut.jpg");
  expect({"--model", ""}, 2, "--model: the name is empty");
  expect({"--threads", "0"}, 2, "--threads");
  expect({}, 2, "--threads", {"SPOTTER_THREADS=many"});
  expect({}, 2, "--exact", {"SPOTTER_EXACT=maybe"});
}

TEST(Server, TakesFlagsFromTheEnvironment) {
  const RunningServer server({"--threads", "3"},
                             {"SPOTTER_THREADS=5", "SPOTTER_MAX_QUEUE=7", "SPOTTER_EXACT=true",
                              "SPOTTER_DEVICE=auto", "SPOTTER_MODEL="});
  EXPECT_THAT(server.err(), AllOf(HasSubstr("threads 3, queue 7"), HasSubstr(", exact")));
  for (const char* off : {"SPOTTER_EXACT=0", "SPOTTER_EXACT=false"}) {
    EXPECT_THAT(RunningServer({}, {off}).err(), Not(HasSubstr(", exact")));
  }
}

}  // namespace
}  // namespace spotter::test
