// The parts of `spotter load` and `spotter stream` that need no server.

#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>

#include "clients/cli/load/page.h"
#include "clients/cli/load/recorder.h"
#include "clients/cli/video/address.h"

namespace spotter::cli::load {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Le;
using testing::Not;

TEST(Histogram, GivesPercentilesThatAreNeverLowAndBarelyHigh) {
  Histogram histogram;
  for (int value = 1000; value > 0; --value) histogram.Add(value / 8.0);
  for (const double percent : {0.1, 50.0, 90.0, 99.0}) {
    const double exact = 10 * percent / 8;
    EXPECT_THAT(histogram.Percentile(percent), AllOf(Ge(exact), Le(1.005 * exact))) << percent;
  }
  EXPECT_EQ(histogram.Percentile(100), 125);
  EXPECT_EQ(histogram.Mean(), 500.5 / 8);

  Histogram tail;
  for (int count = 0; count < 99; ++count) tail.Add(0);
  tail.Add(7);
  EXPECT_LT(tail.Percentile(99), 1e-5);
  tail.Add(7);
  EXPECT_EQ(tail.Percentile(99), 7);
}

TEST(Recorder, CountsByWhenARequestWasDueAndThroughputByWhenItCame) {
  const auto at = [](double seconds) { return After({}, seconds); };
  Recorder recorder({}, at(10), 4);
  v1::Timing timing;
  timing.mutable_network()->set_nanos(3'000'000);
  recorder.Result(at(9.5), at(10.5), {});  // Of the warm-up.
  recorder.Failed(at(9.9), absl::InternalError("too early"));
  recorder.Result(at(11), at(11.25), timing);
  recorder.Result(at(13.5), at(16), timing);
  recorder.Skipped(at(12));
  recorder.Failed(at(12.5), absl::UnavailableError("first"));
  recorder.Failed(at(12.6), absl::UnavailableError("second"));

  const Step step = std::move(recorder).Finish();
  EXPECT_EQ(step.total.Requests(), 5);
  EXPECT_EQ(step.total.Throughput(), 0.5);
  EXPECT_EQ(step.total.latency.Mean(), (250 + 2500) / 2);
  EXPECT_EQ(step.stages[3].Mean(), 3);
  ASSERT_EQ(step.errors.size(), 1);
  EXPECT_EQ(step.errors.at(absl::StatusCode::kUnavailable).count, 2);
  EXPECT_EQ(step.errors.at(absl::StatusCode::kUnavailable).first_message, "first");
  const auto has = [](int requests) { return testing::Property(&Tally::Requests, requests); };
  EXPECT_THAT(step.timeline, ElementsAre(has(0), has(1), has(3), has(1)));
}

TEST(Objectives, AreNotMetByRefusingOrSkippingTheSlowRequests) {
  Tally tally = {.seconds = 2, .skipped = 1, .arrived = 99};
  for (int count = 0; count < 99; ++count) tally.latency.Add(20);
  EXPECT_THAT(Misses({.max_p99_ms = 20, .min_throughput = 49.5}, tally), IsEmpty());
  EXPECT_THAT(Misses({.max_p99_ms = 19, .min_throughput = 50}, tally),
              ElementsAre("p99 is 20.0 ms, over 19", "49.5 results/s is under 50"));
  tally.skipped = 81;
  tally.failed = 20;
  EXPECT_THAT(Misses({.max_p99_ms = 20}, tally),
              ElementsAre("10% failed, over 0%", "40.5% were skipped, over 1%"));
  EXPECT_THAT(Misses({.max_error_percent = 10, .max_skip_percent = 41}, tally), IsEmpty());
  EXPECT_THAT(Misses({}, tally), IsEmpty());
  EXPECT_THAT(Misses({}, {.failed = 1}), ElementsAre("no request had a result"));
}

TEST(Capacity, IsFoundInFewSteps) {
  for (int capacity = 0; capacity <= 300; ++capacity) {
    std::vector<Step> tried;
    while (const std::optional<int> cameras = NextCameraCount(tried)) {
      tried.push_back({{Pattern::kCameras, static_cast<double>(*cameras)}});
      if (*cameras > capacity) tried.back().misses = {"too many"};
      ASSERT_LE(tried.size(), 2 * std::log2(capacity + 1) + 2);
    }
    EXPECT_EQ(Capacity(tried), capacity);
  }
}

TEST(LoadPage, KeepsTheServersWordsAsTextAndPlotsNoGaps) {
  Step step;
  step.total = {.seconds = 2, .failed = 1};
  step.timeline = {step.total, step.total};
  step.errors[absl::StatusCode::kInternal] = {1, "<script>&"};
  const std::string page = ToHtml({.server = "<script>", .model = "<script>", .steps = {step}});
  EXPECT_THAT(page, AllOf(HasSubstr("&lt;script&gt;&amp;"), Not(HasSubstr("<script")),
                          Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
}

TEST(CameraAddress, IsShownWithoutItsPassword) {
  for (const auto& [address, shown] : std::vector<std::pair<std::string, std::string>>{
           {"rtsp://admin:secret@cam:554/live", "rtsp://cam:554"},
           {"rtsp://admin:se@cr:et@[::1]:554", "rtsp://[::1]:554"},
           {"rtsp://admin:se/cret@cam/live", "rtsp://..."},
           {"rtsp://admin:secret/live", "rtsp://..."},
           {"rtsp://cam/user=admin_password=secret_channel=1", "rtsp://cam"},
           {"http://cam?user=admin&pwd=secret", "http://cam"},
           {"http://cam/video?pwd=se@cret", "http://..."},
           {"admin:secret@cam/live", "cam"},
           {"clips/12:30.mp4", "clips/12:30.mp4"},
           {"me@home.mp4", "me@home.mp4"}}) {
    EXPECT_EQ(video::WithoutSecrets(address), shown);
  }
}

}  // namespace
}  // namespace spotter::cli::load
