// The limits that docs/server.md states, and the memory that they bound.

#include <deque>
#include <fstream>
#include <future>
#include <map>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/e2e/camera.h"
#include "tests/server/raw_call.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMiB = 1 << 20;

v1::DetectRequest Raw4k() {
  return RawRequest(v1::PIXEL_FORMAT_RGBA, 3840, 2160, std::string(size_t{3840} * 2160 * 4, 'x'));
}

// 0 under AddressSanitizer, which keeps freed memory to catch its use.
double PeakBytes([[maybe_unused]] const Process& process) {
  double kib = 0;
#ifndef __SANITIZE_ADDRESS__
  std::ifstream status(absl::StrCat("/proc/", process.pid(), "/status"));
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  EXPECT_TRUE(status >> kib);
#endif
  return kib * 1024;
}

std::string CodeOf(const absl::Status& status) {
  return absl::StrCat("`", absl::StatusCodeToString(status.code()), "`");
}

absl::Status Send(const RunningServer& server, const v1::DetectRequest& request) {
  return RawCall(server.grpc())
      .Send(request.SerializeAsString())
      .Result<v1::DetectResponse>()
      .status();
}

// The server must take the first. Returns what it does with the second.
std::string AtAndBeyond(const v1::DetectRequest& allowed, const v1::DetectRequest& beyond) {
  const RunningServer server;
  std::string outcome = CodeOf(Send(server, beyond));
  EXPECT_EQ(Send(server, allowed), absl::OkStatus());
  return outcome;
}

v1::DetectRequest OfSize(size_t bytes) {
  v1::DetectRequest request = Raw4k();
  request.mutable_raw()->add_planes()->set_stride(3840 * 4);
  std::string& data = *request.mutable_raw()->mutable_data();
  data.resize(data.size() + bytes - request.ByteSizeLong());
  return request;
}

v1::DetectRequest FromSource(const std::string& name) {
  v1::DetectRequest request = RawRequest(v1::PIXEL_FORMAT_GRAY, 416, 1, std::string(416, 'x'));
  request.mutable_frame()->set_source(name);
  return request;
}

// One grey block. Each coefficient has a scan, and the first few have another for their last bit.
v1::DetectRequest JpegOfScans(int scans, int claimed_side = 8) {
  const auto segment = [](char marker, const std::string& body) {
    return std::string{'\xff', marker, 0, static_cast<char>(body.size() + 2)} + body;
  };
  const auto scan = [&](int coefficient, char bits) {
    const auto index = static_cast<char>(coefficient);
    return segment('\xda', {1, 1, 0, index, index, bits}) + '\x7f';
  };
  const auto high = static_cast<char>(claimed_side >> 8);
  const auto low = static_cast<char>(claimed_side);
  const std::string one_code = '\1' + std::string(16, '\0');
  std::string file = "\xff\xd8" + segment('\xdb', '\0' + std::string(64, '\1')) +
                     segment('\xc2', {8, high, low, high, low, 1, 1, 0x11, 0}) +
                     segment('\xc4', '\0' + one_code) + segment('\xc4', '\x10' + one_code);
  for (int i = 0; i < 64; ++i)
    file += i < scans - 64 ? scan(i, 0x01) + scan(i, 0x10) : scan(i, 0x00);
  v1::DetectRequest request;
  request.set_encoded(file + "\xff\xd9");
  return request;
}

// A row of tiles that overlap by half.
v1::DetectRequest InTiles(int tiles) {
  const int width = 176 * (tiles + 1);
  v1::DetectRequest request = RawRequest(v1::PIXEL_FORMAT_GRAY, width, 1, std::string(width, 'x'));
  request.mutable_options()->mutable_tiling()->set_overlap(0.5f);
  return request;
}

// Its reply is too long for a RawCall to take unread.
std::string WordyRequest() {
  v1::DetectRequest request = StripRequest();
  request.mutable_options()->set_min_score(0);
  request.mutable_options()->set_max_overlap_iou(1);
  return request.SerializeAsString();
}

// One connection's long requests fill them. It is refused more, and another client is not.
std::string FillBuffers() {
  const RunningServer server({"--max-buffered-mib", "80", "--threads", "1"});
  v1::DetectRequest tiled = Raw4k();
  tiled.mutable_options()->mutable_tiling();
  std::vector<std::jthread> flood(3);
  for (std::jthread& caller : flood) {
    caller = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) server.client().Detect(tiled).IgnoreError();
    });
  }
  // The flood's own calls come just when one of theirs has ended, and so find room.
  absl::Status status;
  Await("a refusal", [&] {
    if (server.Metric("spotter_buffered_bytes") < 60e6) return false;
    status = server.client().Detect(StripRequest()).status();
    return !status.ok();
  });
  EXPECT_TRUE(Refused(status, "80 MiB"));
  for (int call = 0; call < 3; ++call) EXPECT_EQ(Send(server, StripRequest()), absl::OkStatus());
  for (std::jthread& caller : flood) caller.request_stop();
  return CodeOf(status);
}

std::string FillReflectionThreads() {
  const RunningServer server;
  std::deque<RawCall> streams;
  do {
    streams.emplace_back(server.grpc(),
                         "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo");
    streams.back().Write("\x3a\x01*");
  } while (!streams.back().Read().empty() && streams.size() <= 64);
  EXPECT_GE(streams.size(), 60);
  EXPECT_EQ(Send(server, StripRequest()), absl::OkStatus());
  streams.back().SendNothing();
  return CodeOf(streams.back().Finish());
}

// Returns the status of the reply.
std::string Post(const RunningServer& server, const std::string& header, const std::string& form) {
  return LoopbackSocket(server.http())
      .Send(absl::StrCat("POST /v1/vision/custom/list HTTP/1.0\r\n", header,
                         "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: ",
                         form.size(), "\r\n\r\n", form))
      .ReadToEnd()
      .substr(9, 3);
}

// Each returns the words that the row's last column must have.
const std::map<std::string, std::function<std::string()>>& Checks() {
  static const std::map<std::string, std::function<std::string()>> kChecks = {
      {"A request", [] { return AtAndBeyond(OfSize(40 * kMiB), OfSize(40 * kMiB + 1)); }},
      {"A request's `frame`",
       [] {
         return AtAndBeyond(FromSource(std::string(1021, 'a')), FromSource(std::string(1022, 'a')));
       }},
      {"Fields of a gRPC request",
       [] {
         const auto with_labels = [](int count) {
           v1::DetectRequest request = FileRequest();
           for (int i = 0; i < count; ++i) request.mutable_options()->add_labels("person");
           return request;
         };
         return AtAndBeyond(with_labels(99'998), with_labels(99'999));
       }},
      {"Fields of an HTTP form",
       [] {
         const RunningServer server;
         std::string form;
         for (int field = 0; field < 64; ++field) absl::StrAppend(&form, field, "=&");
         EXPECT_EQ(Post(server, "", form), "200");
         return Post(server, "", form + "more=");
       }},
      {"HTTP headers",
       [] {
         const RunningServer server;
         const auto cookie = [](size_t kib) {
           return absl::StrCat("Cookie: ", std::string(kib << 10, 'x'), "\r\n");
         };
         EXPECT_EQ(Post(server, cookie(15), ""), "200");
         return Post(server, cookie(17), "");
       }},
      {"A picture",
       [] {
         EXPECT_THAT(
             Send(RunningServer(), JpegOfScans(64, 8193)).message(),
             testing::AllOf(testing::HasSubstr("8193x8193"), testing::HasSubstr("67108864")));
         const auto row = [](int width) {
           return RawRequest(v1::PIXEL_FORMAT_GRAY, width, 1, std::string(width, 'x'));
         };
         return AtAndBeyond(row(65535), row(65536));
       }},
      {"A large picture's file",
       [] {
         const absl::Status status = Send(RunningServer(), JpegOfScans(64, 8192));
         EXPECT_TRUE(Refused(status, "10000 pixels a byte"));
         return CodeOf(status);
       }},
      {"A progressive JPEG", [] { return AtAndBeyond(JpegOfScans(100), JpegOfScans(101)); }},
      {"Tiles of one picture", [] { return AtAndBeyond(InTiles(256), InTiles(257)); }},
      {"Calls in progress",
       [] {
         const RunningServer server({"--threads", "1", "--max-queue", "1"});
         const RawCall first(server.grpc());
         const RawCall second(server.grpc());
         AwaitInFlight(server, 2);
         return CodeOf(RawCall(server.grpc()).Finish());
       }},
      {"Open streams",
       [] {
         const RunningServer server;
         std::deque<Camera> cameras;
         while (cameras.size() < 256) cameras.emplace_back(server, "");
         Await("the streams", [&] { return server.Metric("spotter_streams") == 256; });
         return CodeOf(RawCall(server.grpc(), RawCall::kDetectStream).Finish());
       }},
      {"Pictures that are waiting or running", FillBuffers},
      {"Sending a call's request",
       [] {
         const RunningServer server;
         return CodeOf(RawCall(server.grpc()).Finish());
       }},
      {"Sending it to a full server",
       [] {
         const RunningServer server({"--threads", "1", "--max-queue", "0"});
         RawCall stalled(server.grpc());
         AwaitInFlight(server, 1);
         Await("a place", [&] { return Send(server, StripRequest()).ok(); });
         return CodeOf(stalled.Finish());
       }},
      {"Reading a reply",
       [] {
         const RunningServer server;
         v1::DetectStreamRequest frame;
         frame.mutable_request()->ParseFromString(WordyRequest());
         RawCall deaf(server.grpc(), RawCall::kDetectStream);
         deaf.Write(frame.SerializeAsString());
         Await("the stream", [&] { return server.Metric("spotter_streams") == 1; });
         std::this_thread::sleep_for(29s);
         Await("its end", [&] { return server.Metric("spotter_streams") == 0; });
         return CodeOf(deaf.Result<v1::DetectStreamResponse>().status());
       }},
      {"gRPC's buffers",
       [] {
         const RunningServer server({"--max-buffered-mib", "80"});
         const absl::Status status =
             RawCall(server.grpc()).Send(std::string(800 * kMiB, 'x')).Finish();
         EXPECT_LT(PeakBytes(server), 600e6);
         EXPECT_EQ(Send(server, StripRequest()), absl::OkStatus());
         return CodeOf(status);
       }},
      {"gRPC compression",
       [] {
         const RunningServer server;
         return CodeOf(RawCall(server.grpc(), RawCall::kDetect, kForever, GRPC_COMPRESS_GZIP)
                           .Send(WordyRequest())
                           .Finish());
       }},
      {"Open reflection streams", FillReflectionThreads},
      {"HTTP connections",
       [] {
         const RunningServer server;
         std::deque<LoopbackSocket> idle;
         while (idle.size() <= 256) idle.emplace_back(server.http());
         const auto start = std::chrono::steady_clock::now();
         const bool closed = idle.front().ReadToEnd().empty();
         // After 90 s it would be closed anyway.
         return closed && std::chrono::steady_clock::now() - start < 80s ? "is closed" : "stays";
       }},
      {"Sources in metrics",
       [] {
         const RunningServer server;
         for (int source = 0; source < 103; ++source)
           Must(server.client().Detect(FromSource(absl::StrCat(source))));
         EXPECT_EQ(server.Metric(R"(spotter_source_frames_total{source="99"})"), 1);
         return server.Metric(R"x(spotter_source_frames_total{source="(other)"})x") == 3
                    ? "Counted as `(other)`"
                    : "lost";
       }},
  };
  return kChecks;
}

TEST(ServerLimits, AreAsTheirTableSays) {
  const std::string docs = ReadBytes(SPOTTER_SERVER_DOCS);
  const size_t start = docs.find("---|\n", docs.find("| What | Limit | Beyond it |")) + 5;
  const std::string table = docs.substr(start, docs.find("\n\n", start) - start);
  std::vector<std::pair<std::string, std::future<std::string>>> rows;
  for (const absl::string_view row : absl::StrSplit(table, '\n')) {
    const Strings cells = absl::StrSplit(row.substr(2), " | ");
    ASSERT_TRUE(Checks().contains(cells.at(0))) << "nothing checks " << row;
    // Those that only wait do so beside the others.
    const auto launch =
        cells.at(1).starts_with("30 s") ? std::launch::async : std::launch::deferred;
    rows.emplace_back(row, std::async(launch, Checks().at(cells[0])));
  }
  EXPECT_EQ(rows.size(), Checks().size());
  std::ranges::partition(rows, [](const auto& row) {
    return row.second.wait_for(0s) == std::future_status::deferred;
  });
  for (auto& [row, outcome] : rows) {
    SCOPED_TRACE(row);
    EXPECT_THAT(row.substr(row.rfind(" | ")), testing::HasSubstr(outcome.get()));
  }
}

TEST(ServerLimits, EndTilingThatNobodyWaitsFor) {
  const RunningServer server;
  v1::DetectRequest request = Raw4k();
  request.mutable_options()->mutable_tiling()->set_overlap(0.5f);
  RawCall call(server.grpc());
  call.Send(request.SerializeAsString());
  Await("the request", [&] { return server.Metric("spotter_buffered_bytes") > 0; });
  call.Cancel();
  Await("its end",
        [&] { return server.Metric(R"(spotter_requests_total{code="CANCELLED"})") == 1; });
  EXPECT_EQ(server.Metric(R"(spotter_stage_duration_seconds_count{stage="network"})"), 0);
}

class ServerMemory : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, ServerMemory,
                         testing::Values("Calls", "Streams", "StreamsThatWereSilent"),
                         [](const auto& method) { return method.param; });

TEST_P(ServerMemory, StaysUnderAGigabyteWhen200ClientsSend4kFramesAtOnce) {
  const RunningServer server({"--threads", "2"});
  const bool streams = GetParam() != std::string("Calls");
  // These are all being read by the time they send, so some must be refused midway.
  const bool silent = GetParam() == std::string("StreamsThatWereSilent");
  v1::DetectStreamRequest frame;
  *frame.mutable_request() = Raw4k();
  const grpc::Slice bytes(streams ? frame.SerializeAsString()
                                  : frame.request().SerializeAsString());
  Camera bystander(server, "bystander");
  ASSERT_TRUE(bystander.Send(StripRequest()) && bystander.Read());
  std::atomic<int> served = 0;
  std::vector<std::jthread> clients(200);
  for (std::jthread& client : clients) {
    client = std::jthread([&] {
      // gRPC 1.51 can lose the errno of connect() when many threads connect at once.
      RawCall call(server.grpc(), streams ? RawCall::kDetectStream : RawCall::kDetect, 4 * kForever,
                   GRPC_COMPRESS_NONE, /*reconnects=*/true);
      if (silent) std::this_thread::sleep_for(3s);
      call.Send(bytes).Read();
      const absl::Status status = call.Finish();
      served += status.ok() ? 1 : 0;
      EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
    });
  }
  clients.clear();
  if (!silent) {
    EXPECT_GE(served, 10);
    EXPECT_TRUE(bystander.Send(StripRequest()) && bystander.Read().value().has_result());
  }
  EXPECT_EQ(Send(server, Raw4k()), absl::OkStatus());
  std::cout << "served " << served << ", peak " << PeakBytes(server) / 1e6 << " MB\n";
  EXPECT_LT(PeakBytes(server), 1e9);
}

}  // namespace
}  // namespace spotter::test
