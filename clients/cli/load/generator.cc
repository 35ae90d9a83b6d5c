#include "clients/cli/load/generator.h"

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <queue>
#include <random>
#include <thread>
#include <utility>

#include <absl/strings/str_cat.h>
#include <google/protobuf/util/time_util.h>

#include "clients/cli/load/recorder.h"

namespace spotter::cli::load {
namespace {

constexpr std::chrono::milliseconds kLookInterval(100);
// What an open loop may have unanswered. Later calls wait, and their latency shows it.
constexpr size_t kMaxPendingCalls = 10'000;
constexpr size_t kMaxPendingBytes = size_t{512} << 20;
// Real cameras run free. With rates this far apart, a short run sees them collide as often.
constexpr double kCameraRateSpread = 0.02;

// When each frame of a camera is due.
struct Schedule {
  Clock::time_point first;
  double period;

  Clock::time_point Due(uint64_t sequence) const { return After(first, sequence * period); }
};

std::vector<Schedule> CameraSchedules(const Load& load, Clock::time_point begin) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): runs should be alike.
  std::mt19937 random;
  std::vector<Schedule> schedules(static_cast<size_t>(load.amount));
  for (size_t camera = 0; camera < schedules.size(); ++camera) {
    const double place = (camera + 0.5) / load.amount - 0.5;  // Their sum is 0.
    const double period = 1 / (load.fps * (1 + kCameraRateSpread * place));
    schedules[camera] = {After(begin, std::uniform_real_distribution(0.0, period)(random)), period};
  }
  return schedules;
}

// Sends requests that are due from `begin` to `end`, and waits for their replies. The time at which
// one is due never depends on a reply, except in the closed loop.
class Sender {
 public:
  Sender(Setup& setup, Recorder& recorder, Clock::time_point begin, Clock::time_point end,
         std::stop_token stop)
      : setup_(setup), recorder_(recorder), begin_(begin), end_(end), stop_(std::move(stop)) {}

  void Run(const Load& load) {
    if (load.pattern == Pattern::kCameras) return RunCameras(load);
    if (load.pattern == Pattern::kOpenLoop) {
      RunOpenLoop(load.amount);
    } else {
      for (size_t caller = 0; caller < static_cast<size_t>(load.amount); ++caller)
        Call(caller, Clock::now(), /*again=*/true);
    }
    std::unique_lock lock(mutex_);
    replied_.wait(lock, [this] { return pending_ == 0; });
  }

 private:
  void RunOpenLoop(double rate) {
    size_t largest = 1;
    for (const auto& request : setup_.requests) largest = std::max(largest, request.ByteSizeLong());
    const size_t most = std::min(kMaxPendingBytes / largest, kMaxPendingCalls);
    const Schedule schedule = {begin_, 1 / rate};
    for (size_t call = 0; SleepUntil(schedule.Due(call)); ++call) {
      std::unique_lock lock(mutex_);
      replied_.wait(lock, [&] { return pending_ < most; });
      lock.unlock();
      if (NoteSending(schedule.Due(call))) Call(call, schedule.Due(call), /*again=*/false);
    }
  }

  void Call(size_t caller, Clock::time_point due, bool again) {
    std::unique_lock lock(mutex_);
    ++pending_;
    const v1::DetectRequest& request = setup_.requests[calls_++ % setup_.requests.size()];
    lock.unlock();
    ClientOf(caller).DetectAsync(request, [=, this](absl::StatusOr<v1::DetectResponse> reply) {
      const Clock::time_point now = Clock::now();
      if (reply.ok()) {
        recorder_.Result(due, now, reply->timing());
      } else {
        recorder_.Failed(due, reply.status());
      }
      if (again && now < end_ && !stop_.stop_requested()) Call(caller, now, again);
      const std::scoped_lock ending(mutex_);
      --pending_;
      replied_.notify_one();
    });
  }

  void RunCameras(const Load& load) {
    const std::vector<Schedule> schedules = CameraSchedules(load, begin_);
    std::vector<Stream> streams;
    using Turn = std::tuple<Clock::time_point, size_t, uint64_t>;  // Due, camera, sequence.
    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    for (const Schedule& schedule : schedules) {
      turns.emplace(schedule.first, streams.size(), 0);
      streams.push_back(ClientOf(streams.size()).OpenStream([&](const auto& reply) {
        Record(schedule.Due(reply.frame().sequence()), reply);
      }));
    }
    while (SleepUntil(std::get<0>(turns.top()))) {
      const auto [due, camera, sequence] = turns.top();
      turns.pop();
      turns.emplace(schedules[camera].Due(sequence + 1), camera, sequence + 1);
      if (NoteSending(due)) streams[camera].Send(Frame(camera, sequence));
    }
    for (Stream& stream : streams) stream.Flush();
  }

  const v1::DetectRequest& Frame(size_t camera, uint64_t sequence) {
    v1::DetectRequest& request = setup_.requests[(camera + sequence) % setup_.requests.size()];
    v1::FrameInfo& frame = *request.mutable_frame();
    frame.set_source(absl::StrCat("load-", camera));
    frame.set_sequence(sequence);
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    *frame.mutable_capture_time() =
        google::protobuf::util::TimeUtil::NanosecondsToTimestamp(now.count());
    return request;
  }

  void Record(Clock::time_point due, const v1::DetectStreamResponse& reply) {
    if (reply.has_result()) return recorder_.Result(due, Clock::now(), reply.result().timing());
    if (reply.has_skipped()) return recorder_.Skipped(due);
    recorder_.Failed(
        due, {static_cast<absl::StatusCode>(reply.error().code()), reply.error().message()});
  }

  // False if nothing more is to be sent.
  bool SleepUntil(Clock::time_point due) {
    if (due >= end_) return false;
    while (Clock::now() < due && !stop_.stop_requested())
      std::this_thread::sleep_until(std::min(due, Clock::now() + kLookInterval));
    return !stop_.stop_requested();
  }

  // False for a request whose time is up already, so that no backlog outlasts the run for long.
  bool NoteSending(Clock::time_point due) {
    const Clock::time_point now = Clock::now();
    recorder_.Sent(due, now);
    if (now < After(due, setup_.timeout_seconds)) return true;
    recorder_.Failed(due, absl::DeadlineExceededError("the generator could not send it in time"));
    return false;
  }

  const Client& ClientOf(size_t caller) { return setup_.clients[caller % setup_.clients.size()]; }

  Setup& setup_;
  Recorder& recorder_;
  const Clock::time_point begin_;
  const Clock::time_point end_;
  const std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable replied_;
  size_t pending_ = 0;
  size_t calls_ = 0;
};

double ProcessCpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

Step RunStep(Setup& setup, const Load& load, absl::FunctionRef<bool(const Tally&)> go_on) {
  const double cpu_before = ProcessCpuSeconds();
  const Clock::time_point begin = Clock::now();
  const Clock::time_point start = After(begin, setup.warmup_seconds);
  const Clock::time_point end = After(start, setup.seconds);
  Recorder recorder(load, start, setup.seconds);
  // On its own thread, so that a slow terminal delays no request.
  std::jthread sender([&](std::stop_token stop) {
    Sender(setup, recorder, begin, end, std::move(stop)).Run(load);
  });
  while (Clock::now() < end) {
    if (!go_on(recorder.Total(Clock::now()))) {
      sender.request_stop();
      recorder.CutShort(Clock::now());
      break;
    }
    std::this_thread::sleep_until(std::min(end, Clock::now() + kLookInterval));
  }
  sender.join();
  Step step = std::move(recorder).Finish();
  step.cores = (ProcessCpuSeconds() - cpu_before) / Seconds(Clock::now() - begin).count();
  return step;
}

}  // namespace spotter::cli::load
