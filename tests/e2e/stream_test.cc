// Cameras: their replies, shares and metrics, and what a reload or a stop does to them.

#include <deque>
#include <mutex>
#include <span>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "tests/e2e/camera.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(ServerStream, AnswersEachFrameInOrderAndOutlivesBadOnes) {
  const RunningServer server;
  Camera camera(server, "door");
  v1::DetectRequest photo = FileRequest();
  photo.mutable_frame()->mutable_capture_time()->set_seconds(std::time(nullptr) - 100);
  v1::DetectRequest cut_off = photo;
  cut_off.mutable_encoded()->resize(photo.encoded().size() / 2);
  v1::DetectRequest misnamed = photo;
  misnamed.set_model("nonesuch");
  for (const auto& request : {photo, cut_off, misnamed, photo}) camera.Send(request, /*keep=*/true);
  camera.SendNoMore();

  const std::string alone = Must(server.client().Detect(photo)).detections().at(0).DebugString();
  EXPECT_EQ(camera.Read().value().result().detections().at(0).DebugString(), alone);
  EXPECT_EQ(camera.Read().value().error().code(), grpc::INVALID_ARGUMENT);
  EXPECT_THAT(camera.Read().value().error().message(), HasSubstr("unknown model \"nonesuch\""));
  EXPECT_EQ(camera.Read().value().result().detections().at(0).DebugString(), alone);
  EXPECT_FALSE(camera.Read());
  EXPECT_EQ(camera.Finish(), grpc::OK);

  EXPECT_EQ(server.Metric(R"(spotter_source_frames_total{source="door"})"), 4);
  EXPECT_EQ(server.Metric(R"(spotter_source_errors_total{source="door"})"), 2);
  EXPECT_EQ(server.Metric(R"(spotter_source_frame_age_seconds_count{source="door"})"), 2);
  EXPECT_GE(server.Metric(R"(spotter_source_frame_age_seconds_sum{source="door"})"), 200);
  EXPECT_EQ(server.Metric("spotter_streams"), 0);
}

// Three frames are sent for each result, so the load is three times the capacity on any machine. A
// result's age is counted in the results that came since its frame was sent.
TEST(ServerStream, EightCamerasShareAnOverloadAndStayFresh) {
  constexpr int kCameras = 8;
  constexpr int kResults = 640;
  const RunningServer server({"--threads", "1"});
  std::deque<Camera> cameras;
  for (int i = 0; i < kCameras; ++i) cameras.emplace_back(server, absl::StrCat("camera ", i));

  std::mutex mutex;
  std::vector<int64_t> sent_at[kCameras];
  std::vector<int64_t> ages;
  int shares[kCameras] = {};
  int next = 0;
  const auto send = [&](int frames) {
    for (; frames > 0; --frames, next = (next + 1) % kCameras) {
      sent_at[next].push_back(std::ssize(ages));
      cameras[next].Send(StripRequest());
    }
  };
  send(2 * kCameras);
  std::vector<std::jthread> readers(kCameras);
  for (int i = 0; i < kCameras; ++i) {
    readers[i] = std::jthread([&, i] {
      while (const auto reply = cameras[i].Read()) {
        const std::lock_guard lock(mutex);
        if (reply->has_skipped() || ages.size() == kResults) continue;
        EXPECT_TRUE(reply->has_result());
        ++shares[i];
        ages.push_back(std::ssize(ages) - sent_at[i].at(reply->frame().sequence()));
        if (ages.size() < kResults) {
          send(3);
        } else {
          for (Camera& camera : cameras) camera.SendNoMore();
        }
      }
    });
  }
  readers.clear();

  for (int i = 0; i < kCameras; ++i) {
    EXPECT_EQ(cameras[i].Finish(), grpc::OK);
    EXPECT_EQ(cameras[i].answered(), cameras[i].sent());
    EXPECT_NEAR(shares[i], 1.0 * kResults / kCameras, 0.2 * kResults / kCameras);
  }
  // A queue would make the last frames hundreds of results old.
  const std::span last(ages.end() - kResults / 4, ages.end());
  std::ranges::sort(last);
  EXPECT_LE(last[last.size() / 2], kCameras);
  EXPECT_GT(server.Metric(R"(spotter_source_skips_total{source="camera 0"})"), kResults / kCameras);
}

// Unary callers and a recording that keep the server busy until it stops, or this does.
class Load {
 public:
  explicit Load(const RunningServer& server) : recording_(server, "recording") {
    for (int caller = 0; caller < 3; ++caller) {
      threads_.emplace_back([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          const absl::Status status = server.client().Detect(StripRequest()).status();
          EXPECT_TRUE(status.ok() || absl::IsUnavailable(status) || absl::IsCancelled(status))
              << status;
          ++(status.ok() ? served : turned_away);
          if (!status.ok()) return;
        }
      });
    }
    threads_.emplace_back([&](const std::stop_token& stop) {
      recording_.Send(StripRequest(), /*keep=*/true);
      for (bool sending = true; const auto reply = recording_.Read();) {
        ++(reply->has_result() ? served : failed);
        if (sending && stop.stop_requested()) recording_.SendNoMore();
        sending = sending && !stop.stop_requested() && recording_.Send(StripRequest(), true);
      }
      stream_ending = recording_.Finish();
    });
  }

  void AwaitProgress() const {
    Await("results", [&, before = served.load()] { return served > before + 8; });
  }
  void AwaitEnd() {
    for (std::jthread& thread : threads_) thread.join();
  }
  void Stop() { threads_.clear(); }

  std::atomic<int> served = 0;
  std::atomic<int> turned_away = 0;
  std::atomic<int> failed = 0;
  grpc::StatusCode stream_ending = grpc::UNKNOWN;

 private:
  Camera recording_;
  std::vector<std::jthread> threads_;
};

TEST(ServerStream, EndsAsUnavailableOnSigtermAndNoCallFails) {
  RunningServer server;
  Camera idle(server, "idle");
  Load load(server);
  load.AwaitProgress();
  const std::string page = server.Get("/metrics");
  const double admitted = MetricIn(page, R"(spotter_requests_total{code="OK"})") +
                          MetricIn(page, "spotter_requests_in_flight");
  server.Signal(SIGTERM);
  load.AwaitEnd();
  EXPECT_EQ(load.failed, 0);
  EXPECT_EQ(load.turned_away, 3);
  // Each call that the server had admitted has had its result.
  EXPECT_GE(load.served, admitted);
  EXPECT_EQ(load.stream_ending, grpc::UNAVAILABLE);
  EXPECT_EQ(idle.Finish(), grpc::UNAVAILABLE);
  EXPECT_EQ(server.Wait(), 0);
}

class ServerReload : public testing::Test {
 protected:
  ServerReload() {
    WriteBytes(model_, ReadBytes(SPOTTER_BUILTIN_MODEL));
    WriteLabels("first");
    server_.emplace(Strings{"--model", model_, "--family", "spotter", "--labels", labels_});
  }

  // As editors and Kubernetes do it: all at once.
  void WriteLabels(const std::string& person) const {
    std::string lines = person + "\n";
    for (int id = 1; id < 80; ++id) absl::StrAppend(&lines, "class ", id, "\n");
    WriteBytes(folder_.path() / "new", lines);
    std::filesystem::rename(folder_.path() / "new", labels_);
  }
  std::string LabelOfPerson() const {
    return Must(server_->client().Detect(FileRequest())).detections().at(0).label();
  }
  double Reloads() const { return server_->Metric("spotter_model_reloads_total"); }

  TemporaryFolder folder_;
  std::string model_ = folder_.path() / "model.onnx";
  std::string labels_ = folder_.path() / "labels.txt";
  std::optional<RunningServer> server_;
};

TEST_F(ServerReload, FailsNoRequestInTwentyRounds) {
  Load load(*server_);
  for (int round = 1; round <= 20; ++round) {
    const double before = Reloads();
    server_->Signal(SIGHUP);
    Await("the reload", [&] { return Reloads() > before; });
    load.AwaitProgress();
  }
  load.Stop();
  EXPECT_EQ(Reloads(), 20);
  EXPECT_EQ(load.failed + load.turned_away, 0);
  EXPECT_EQ(load.stream_ending, grpc::OK);
}

TEST_F(ServerReload, FollowsItsFilesButKeepsTheOldModelWhileTheyAreBad) {
  EXPECT_EQ(LabelOfPerson(), "first");
  const std::string whole = ReadBytes(model_);
  WriteBytes(model_, whole.substr(0, whole.size() / 2));
  WriteLabels("second");
  Await("the failure", [&] { return server_->Metric("spotter_model_reload_failures_total") > 0; });
  EXPECT_EQ(LabelOfPerson(), "first");
  Await("its log", [&] { return server_->err().contains("old models stay: " + model_); });

  WriteBytes(model_, whole);
  Await("the new model", [&] { return Reloads() == 1; });
  EXPECT_EQ(LabelOfPerson(), "second");
  WriteLabels("third");
  Await("the new labels", [&] { return Reloads() == 2; });
  EXPECT_EQ(Must(server_->client().ListModels()).models(0).labels(0), "third");
}

TEST(ServerReloadOfAConfig, IsTriedAgainUntilANewFileHasArrived) {
  const TemporaryFolder folder;
  const std::string config = folder.path() / "model.yaml";
  WriteBytes(config, absl::StrCat("family: spotter\nfile: ", SPOTTER_BUILTIN_MODEL));
  const RunningServer server({"--config", config});
  WriteBytes(config, "family: spotter\nfile: late.onnx");
  Await("the failure", [&] { return server.Metric("spotter_model_reload_failures_total") > 0; });
  WriteBytes(folder.path() / "late.onnx", ReadBytes(SPOTTER_BUILTIN_MODEL));
  Await("the model", [&] { return Must(server.client().ListModels()).models(0).name() == "late"; });
}

TEST(ServerStream, KeepsASourcesNameAsTextInMetrics) {
  const RunningServer server;
  v1::DetectRequest request = StripRequest();
  request.mutable_frame()->set_source("a\"} 7\nfake_total{b=\"\\");
  Must(server.client().Detect(request));
  EXPECT_EQ(
      server.Metric("spotter_source_frames_total{source=\"a\\\"} 7\uFFFDfake_total{b=\\\"\\\\\"}"),
      1);
  EXPECT_THAT(server.Get("/metrics"), Not(HasSubstr("\nfake")));
  EXPECT_THAT(server.err(), Not(HasSubstr("fake")));
}

}  // namespace
}  // namespace spotter::test
