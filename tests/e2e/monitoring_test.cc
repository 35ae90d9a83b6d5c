// Metrics, probes and reflection, when the server is idle and when it is overloaded.

#include <deque>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "grpc/health/v1/health.pb.h"
#include "tests/e2e/calls.h"
#include "tests/server/raw_call.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

constexpr char kServiceName[] = "spotter.v1.DetectionService";

HealthCheckResponse::ServingStatus Health(const RunningServer& server, const std::string& service) {
  HealthCheckRequest request;
  request.set_service(service);
  return Must(RawCall(server.grpc(), "/grpc.health.v1.Health/Check")
                  .Send(request.SerializeAsString())
                  .Result<HealthCheckResponse>())
      .status();
}

TEST(Server, AnswersEveryCallOfAnOverloadRightly) {
  const RunningServer server({"--threads", "2", "--max-queue", "1"});
  const v1::DetectRequest request = FileRequest();
  const std::string alone = Must(server.client().Detect(request)).detections().at(0).DebugString();
  std::atomic<int> served = 1;
  std::atomic<int> refused = 0;
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int call = 0; call < 5; ++call) {
        const absl::StatusOr<v1::DetectResponse> response = server.client().Detect(request);
        ++(response.ok() ? served : refused);
        EXPECT_TRUE(response.ok() ? response->detections().at(0).DebugString() == alone
                                  : absl::IsResourceExhausted(response.status()));
      }
    });
  }
  callers.clear();
  EXPECT_GT(refused, 0);
  EXPECT_GT(served, 3);
  EXPECT_EQ(server.Metric(R"(spotter_requests_total{code="OK"})"), served);
  EXPECT_EQ(server.Metric(R"(spotter_requests_total{code="RESOURCE_EXHAUSTED"})"), refused);
  EXPECT_EQ(server.Metric("spotter_requests_in_flight"), 0);
}

TEST(Server, RecoversFromAClientThatNeverSends) {
  const RunningServer server({"--threads", "1", "--max-queue", "0"});
  RawCall stalled(server.grpc());
  AwaitInFlight(server, 1);
  EXPECT_EQ(Health(server, ""), HealthCheckResponse::SERVING);
  Await("a place", [&] { return server.client().Detect(FileRequest()).ok(); });
  EXPECT_TRUE(Refused(stalled.Finish(), "slow to arrive"));
}

TEST(Server, FailsLivenessWhileAWorkerTakesTooLong) {
  const RunningServer server({"--stuck-after-ms", "1"});
  std::jthread caller([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(server.client().Detect(FileRequest()).ok());
  });
  Await("/healthz", [&] { return server.Get("/healthz").starts_with("HTTP/1.1 503"); });
  Await("gRPC's check", [&] { return Health(server, "") == HealthCheckResponse::NOT_SERVING; });
  caller = {};
  EXPECT_THAT(server.Get("/healthz"), StartsWith("HTTP/1.1 200"));
}

TEST(Server, ExportsMetricsFromTheStart) {
  const RunningServer server({"--threads", "2", "--max-queue", "5"});
  Strings counts = {R"(spotter_requests_total{code="OK"})",
                    R"(spotter_requests_total{code="INVALID_ARGUMENT"})",
                    "spotter_request_duration_seconds_count"};
  for (const char* stage : {"queue", "decode", "preprocess", "network", "postprocess"}) {
    counts.push_back(absl::StrCat("spotter_stage_duration_seconds_count{stage=\"", stage, "\"}"));
  }
  for (const std::string& series : counts) EXPECT_EQ(server.Metric(series), 0) << series;
  EXPECT_EQ(server.Metric(R"(spotter_request_duration_seconds_bucket{le="0.002"})"), 0);
  EXPECT_EQ(server.Metric("spotter_queue_depth"), 0);
  EXPECT_EQ(server.Metric("spotter_request_capacity"), 7);
  EXPECT_GT(server.Metric("process_cpu_seconds_total"), 0);
  EXPECT_GT(server.Metric("process_resident_memory_bytes"), 10e6);
  EXPECT_GT(server.Metric("process_open_fds"), 4);
  EXPECT_THAT(server.Get("/metrics"),
              testing::AllOf(HasSubstr("spotter_build_info{version=\""),
                             HasSubstr("spotter_device_info{device=\"cpu (")));

  const google::protobuf::Duration network =
      Must(server.client().Detect(FileRequest())).timing().network();
  EXPECT_FALSE(server.client().Detect({}).ok());
  for (const std::string& series : counts) EXPECT_EQ(server.Metric(series), 1) << series;
  const double seconds = network.seconds() + network.nanos() / 1e9;
  EXPECT_NEAR(server.Metric(R"(spotter_stage_duration_seconds_sum{stage="network"})"), seconds,
              1e-9);
  EXPECT_GT(server.Metric("spotter_request_duration_seconds_sum"), seconds);
}

TEST(Server, AnswersProbesPastIdleAndSlowHttpClients) {
  const RunningServer server;
  std::deque<LoopbackSocket> idle;
  for (int count = 0; count < 300; ++count) {
    idle.emplace_back(server.http()).Send(count % 2 == 0 ? "" : "GET /metr");
  }
  EXPECT_THAT(server.Get("/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(server.Get("/readyz?verbose"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(server.Get("/nothing"), StartsWith("HTTP/1.1 404"));
  EXPECT_EQ(idle.front().ReadToEnd(), "");  // Closed to make room.

  EXPECT_THAT(LoopbackSocket(server.http())
                  .Send("HEAD /healthz HTTP/1.1\r\n\r\nPOST /healthz HTTP/1.1\r\n\r\n???\r\n\r\n")
                  .ReadToEnd(),
              testing::MatchesRegex("HTTP/1.1 200 .*\r\n\r\nHTTP/1.1 405 .*HTTP/1.1 400 .*"));
}

TEST(Server, OffersHealthAndReflection) {
  const RunningServer server;
  EXPECT_EQ(Health(server, ""), HealthCheckResponse::SERVING);
  EXPECT_EQ(Health(server, kServiceName), HealthCheckResponse::SERVING);

  // Sends a ServerReflectionRequest that has one string field.
  const auto reflect = [&](int field, const std::string& text) {
    return RawCall(server.grpc(), "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
        .Send(std::string{static_cast<char>(field << 3 | 2), static_cast<char>(text.size())} + text)
        .Read();
  };
  constexpr int kFileContainingSymbol = 4;
  constexpr int kListServices = 7;
  EXPECT_THAT(reflect(kListServices, "*"), HasSubstr(kServiceName));
  EXPECT_THAT(reflect(kListServices, "*"), HasSubstr("inference.GRPCInferenceService"));
  EXPECT_THAT(reflect(kFileContainingSymbol, kServiceName), HasSubstr("DetectRequest"));
  EXPECT_THAT(reflect(kFileContainingSymbol, "grpc.health.v1.Health"), HasSubstr("NOT_SERVING"));
}

}  // namespace
}  // namespace spotter::test
