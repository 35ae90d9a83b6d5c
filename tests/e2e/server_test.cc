// spotter-server as its users meet it: the real program, on loopback.

#include <cmath>
#include <deque>
#include <functional>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "clients/cli/drawing/picture_file.h"
#include "grpc/health/v1/health.pb.h"
#include "proto/limits.h"
#include "tests/e2e/running_server.h"
#include "tests/server/raw_call.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using absl::StatusCode;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr char kServiceName[] = "spotter.v1.DetectionService";

v1::DetectRequest FileRequest(const std::filesystem::path& file = SPOTTER_PHOTO) {
  v1::DetectRequest request;
  request.set_encoded(ReadBytes(file));
  return request;
}

v1::DetectRequest RawRequest(v1::PixelFormat format, int width, int height, std::string data) {
  v1::DetectRequest request;
  v1::RawImage& raw = *request.mutable_raw();
  raw.set_format(format);
  raw.set_width(width);
  raw.set_height(height);
  raw.set_data(std::move(data));
  return request;
}

// Just the detections, to the bit.
std::string Boxes(const RunningServer& server, const v1::DetectRequest& request) {
  const v1::DetectResponse response = Must(server.client().Detect(request));
  std::string text;
  for (const v1::Detection& detection : response.detections()) text += detection.DebugString();
  return text;
}

HealthCheckResponse::ServingStatus Health(const RunningServer& server, const std::string& service) {
  HealthCheckRequest request;
  request.set_service(service);
  return Must(RawCall(server.grpc(), "/grpc.health.v1.Health/Check")
                  .Send(request.SerializeAsString())
                  .Result<HealthCheckResponse>())
      .status();
}

void AwaitInFlight(const RunningServer& server, int count) {
  Await("admission", [&] { return server.Metric("spotter_requests_in_flight") == count; });
}

// A row of data/expected.
struct Row {
  double x_min, y_min, x_max, y_max, score, class_id;

  double area() const { return (x_max - x_min) * (y_max - y_min); }
};

bool ArePartners(const Row& a, const Row& b) {
  const double shared = std::max(std::min(a.x_max, b.x_max) - std::max(a.x_min, b.x_min), 0.0) *
                        std::max(std::min(a.y_max, b.y_max) - std::max(a.y_min, b.y_min), 0.0);
  return a.class_id == b.class_id && std::abs(a.score - b.score) <= 0.02 &&
         shared / (a.area() + b.area() - shared) >= 0.95;
}

struct Tally {
  void Add(const std::vector<Row>& rows, const std::vector<Row>& others) {
    for (const Row& row : rows) {
      if (row.score < 0.30) continue;
      ++boxes;
      missed += std::ranges::none_of(others, std::bind_front(ArePartners, row)) ? 1 : 0;
    }
  }

  int boxes = 0;
  int missed = 0;
};

class ExactModel : public WithTestData, public testing::WithParamInterface<std::string> {};

TEST_P(ExactModel, ReproducesTheExpectedBoxes) {
  const RunningServer server({"--exact", "--model", DataPath("models/" + GetParam() + ".onnx")});
  const auto pictures =
      nlohmann::json::parse(ReadBytes(DataPath("expected/" + GetParam() + ".json")));
  Tally of_expected;
  Tally of_found;
  for (const auto& [file, rows] : pictures.items()) {
    std::vector<Row> expected;
    for (const auto& row : rows)
      expected.push_back({row[0], row[1], row[2], row[3], row[4], row[5]});
    const v1::DetectResponse response = Must(server.client().Detect(FileRequest(DataPath(file))));
    EXPECT_EQ(response.model(), GetParam());
    std::vector<Row> found;
    for (const v1::Detection& detection : response.detections()) {
      const v1::Box& box = detection.box();
      found.push_back({box.x_min(), box.y_min(), box.x_max(), box.y_max(), detection.score(),
                       static_cast<double>(detection.class_id())});
    }
    of_expected.Add(expected, found);
    of_found.Add(found, expected);
  }
  for (const Tally& tally : {of_expected, of_found}) {
    std::cout << tally.missed << " of " << tally.boxes << " boxes have no partner\n";
    EXPECT_GT(tally.boxes, 0);
    EXPECT_LE(tally.missed, 0.05 * tally.boxes);
  }
}

INSTANTIATE_TEST_SUITE_P(, ExactModel, testing::Values("dilated_in", "yolox_nano"),
                         [](const auto& model) { return model.param; });

TEST(Server, FindsThePersonWithNoArguments) {
  const RunningServer server;
  const v1::Model model = Must(server.client().ListModels()).models().at(0);
  EXPECT_THAT(server.err(), AllOf(HasSubstr("model builtin: family spotter"),
                                  HasSubstr("pre-processing: "), HasSubstr(model.device())));

  v1::DetectRequest request = FileRequest();
  request.set_model(model.name());
  request.mutable_frame()->set_source("door");
  request.mutable_frame()->set_sequence(7);
  const v1::DetectResponse response = Must(server.client().Detect(request));
  EXPECT_EQ(response.image_width(), 512);
  EXPECT_EQ(response.image_height(), 512);
  EXPECT_EQ(response.frame().DebugString(), request.frame().DebugString());
  EXPECT_GT(response.timing().network().nanos(), 0);
  const v1::Detection& best = response.detections().at(0);
  EXPECT_EQ(best.label(), "person");
  EXPECT_EQ(model.labels().at(best.class_id()), "person");
  // Her face is inside the box, and the top right corner is not.
  EXPECT_TRUE(best.box().x_min() < 180 && best.box().x_max() > 270 && best.box().x_max() < 500 &&
              best.box().y_min() < 80 && best.box().y_max() > 300)
      << best.DebugString();
}

TEST(Server, AppliesEachOption) {
  const RunningServer server;
  v1::DetectRequest request = FileRequest();
  v1::DetectOptions& options = *request.mutable_options();
  const auto detect = [&] { return Must(server.client().Detect(request)).detections(); };
  const int usual = detect().size();
  options.set_max_detections(10000);
  options.set_min_score(0.02f);
  const int weak_too = detect().size();
  EXPECT_GT(weak_too, usual);
  options.set_max_overlap_iou(1);
  EXPECT_GT(detect().size(), weak_too);
  options.set_min_score(0);
  options.set_max_detections(3);
  options.add_labels("tie");
  EXPECT_THAT(detect(), AllOf(testing::SizeIs(3),
                              testing::Each(testing::Property(&v1::Detection::label, "tie"))));
}

TEST(Server, SeesTheSamePixelsInEveryRawFormat) {
  const RunningServer server;
  const cli::Bitmap photo = Must(cli::DecodeUpright(ReadBytes(SPOTTER_PHOTO)));
  // `order` picks a channel for each byte of a pixel. `gap` bytes come before each row.
  const auto boxes = [&](v1::PixelFormat format, const std::vector<int>& order, int gap = 0) {
    std::string data;
    for (int y = 0; y < photo.height; ++y) {
      data.append(gap, 'x');
      for (int x = 0; x < photo.width; ++x) {
        for (const int channel : order) data += photo.at(x, y)[channel];
      }
    }
    v1::DetectRequest request = RawRequest(format, photo.width, photo.height, data);
    request.mutable_options()->set_min_score(0.05f);
    if (gap > 0) {
      v1::Plane& plane = *request.mutable_raw()->add_planes();
      plane.set_offset(gap);
      plane.set_stride(data.size() / photo.height);
    }
    return Boxes(server, request);
  };
  const std::string rgb = boxes(v1::PIXEL_FORMAT_RGB, {0, 1, 2});
  EXPECT_THAT(rgb, HasSubstr("person"));
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_BGR, {2, 1, 0}), rgb);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_RGBA, {0, 1, 2, 0}), rgb);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_BGRA, {2, 1, 0, 0}, /*gap=*/13), rgb);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_GRAY, {1}), boxes(v1::PIXEL_FORMAT_RGB, {1, 1, 1}));
  EXPECT_NE(boxes(v1::PIXEL_FORMAT_BGR, {0, 1, 2}), rgb);
}

TEST(Server, TakesRaw4kAndRefusesMoreThanItsLimit) {
  const RunningServer server;
  v1::DetectRequest request =
      RawRequest(v1::PIXEL_FORMAT_RGBA, 4096, 2160, std::string(size_t{4096} * 2160 * 4, 'x'));
  EXPECT_EQ(Must(server.client().Detect(request)).image_width(), 4096);

  request.mutable_raw()->mutable_data()->resize(kMaxRequestBytes);
  const absl::Status status = RawCall(server.grpc()).Send(request.SerializeAsString()).Finish();
  EXPECT_EQ(status.code(), StatusCode::kResourceExhausted);
  EXPECT_TRUE(Refused(status, "limit of 40 MiB"));
  EXPECT_EQ(server.client().Detect(request).status(), status);
  EXPECT_EQ(server.Metric(R"(spotter_requests_total{code="RESOURCE_EXHAUSTED"})"), 1);
}

TEST(Server, NamesTheCauseOfBadInputAndCarriesOn) {
  const RunningServer server;
  const std::string jpeg = ReadBytes(SPOTTER_PHOTO);
  const std::string png = Must(Encode(Must(cli::DecodeUpright(jpeg)), cli::FileFormat::kPng));
  const std::string before = Boxes(server, FileRequest());
  const std::string log = server.err();

  const auto expect = [&](const v1::DetectRequest& request, const char* cause,
                          StatusCode code = StatusCode::kInvalidArgument) {
    const absl::Status status = server.client().Detect(request).status();
    EXPECT_EQ(status.code(), code) << status;
    EXPECT_TRUE(Refused(status, cause));
  };
  const auto encoded = [](const std::string& bytes) {
    v1::DetectRequest request;
    request.set_encoded(bytes);
    return request;
  };
  expect({}, "no picture");
  expect(encoded(""), "empty");
  expect(encoded(jpeg.substr(0, jpeg.size() / 2)), "cut off");
  expect(encoded(png.substr(0, png.size() / 2)), "cut off");
  expect(encoded("<html>Not found</html>"), "not a picture");
  expect(encoded("RIFF1234WEBPVP8 "), "WebP", StatusCode::kUnimplemented);

  const std::string pixels(48, 'x');
  expect(RawRequest(v1::PIXEL_FORMAT_RGB, 4, 5, pixels), "shorter");
  expect(RawRequest(v1::PIXEL_FORMAT_RGB, 0, 4, pixels), "0x4");
  expect(RawRequest(v1::PIXEL_FORMAT_RGB, -1, -1, pixels), "limit");
  expect(RawRequest(v1::PIXEL_FORMAT_UNSPECIFIED, 4, 4, pixels), "format is not set");
  expect(RawRequest(static_cast<v1::PixelFormat>(99), 4, 4, pixels), "format 99");
  expect(RawRequest(v1::PIXEL_FORMAT_NV12, 8, 4, pixels), "NV12", StatusCode::kUnimplemented);

  for (const float threshold : {-0.01f, 1.01f, NAN, INFINITY}) {
    v1::DetectRequest request = encoded(jpeg);
    request.mutable_options()->set_min_score(threshold);
    expect(request, "min_score");
    request.clear_options();
    request.mutable_options()->set_max_overlap_iou(threshold);
    expect(request, "max_overlap_iou");
  }
  v1::DetectRequest request = encoded(jpeg);
  request.mutable_options()->set_max_detections(0);
  expect(request, "max_detections");
  request.clear_options();
  request.mutable_options()->add_labels("unicorn");
  expect(request, "unicorn");
  request.mutable_options()->set_labels(0, std::string(100000, '%'));
  expect(request, "label");
  request.mutable_frame()->set_source(std::string(2000, 'x'));
  expect(request, "frame is over the limit");
  request.set_model("no\nsuch");
  expect(request, R"(unknown model "no\nsuch")", StatusCode::kNotFound);

  // Cut off within a field, and a model name that is not UTF-8.
  for (const char* message : {"\x12\x7f!", "\x0a\x01\xff"}) {
    const absl::Status status = RawCall(server.grpc()).Send(message).Finish();
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
    EXPECT_TRUE(Refused(status, "not a valid spotter.v1.DetectRequest"));
  }
  EXPECT_EQ(server.err(), log);
  EXPECT_EQ(Boxes(server, FileRequest()), before);
}

TEST(Server, RefusesWhatItDoesNotImplement) {
  const RunningServer server;
  for (const absl::Status& status :
       {RawCall(server.grpc(), "/spotter.v1.DetectionService/DetectStream").Finish(),
        RawCall(server.grpc(), "/spotter.v1.DetectionService/Guess").Finish(),
        RawCall(server.grpc(), RawCall::kDetect, kForever, GRPC_COMPRESS_GZIP)
            .Send(std::string(1 << 20, 'x'))
            .Finish()}) {
    EXPECT_EQ(status.code(), StatusCode::kUnimplemented) << status;
  }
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
  EXPECT_THAT(reflect(kFileContainingSymbol, kServiceName), HasSubstr("DetectRequest"));
  EXPECT_THAT(reflect(kFileContainingSymbol, "grpc.health.v1.Health"), HasSubstr("NOT_SERVING"));
}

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
  // Under a sanitizer the work is so slow that the frozen connection may be dropped first.
  Await("the replies", [&] {
    return server.Metric(R"(spotter_requests_total{code="OK"})") +
               server.Metric(R"(spotter_requests_total{code="CANCELLED"})") >
           calls;
  });
  server.Signal(SIGTERM);
  EXPECT_EQ(server.Wait(), 0);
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
  expect({"--device", "opencl"}, 1, "cannot run on \"opencl\"");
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
