#include "engine/device/accelerator.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <new>
#include <optional>

#include "engine/device/session.h"

namespace spotter::device {
namespace {

// A device that is overdue this many times in a row is out of service.
constexpr int kMaxLateJobs = 3;
// For the driver to open, to build one program, or to run one trial.
constexpr std::chrono::seconds kTimeToPrepare(60);
// The CPU has finished a frame by about then. An emulated device is for tests, and is waited for.
constexpr std::chrono::milliseconds kWaitForPreparation(100);
constexpr std::chrono::seconds kPatienceAtClose(1);

struct Order {
  std::shared_ptr<Accelerator::Job> job;
  Accelerator::Purpose purpose;
  Accelerator::Clock::duration patience;
  Accelerator::Clock::time_point given_up_at;
  std::optional<absl::Status> result;
};

using Orders = std::vector<std::shared_ptr<Order>>;

absl::Status RunBatch(Session& session, const Orders& orders) {
  std::vector<Accelerator::Job*> jobs;
  for (const auto& order : orders) jobs.push_back(order->job.get());
  absl::Status status;
  try {
    status = jobs[0]->Run(session, jobs);
  } catch (const std::bad_alloc&) {
    status = absl::UnavailableError("the host is out of memory");
  }
  // Copies that are still queued use the jobs' memory. That is so after an error, and where no
  // output depends on the picture.
  status.Update(session.device().Finish());
  return status;
}

}  // namespace

// The thread keeps this alive, should it be left behind in a driver.
struct Accelerator::Shared {
  using Lock = std::unique_lock<std::mutex>;

  void Work(opencl::DeviceType type, const std::filesystem::path& cache) {
    Serve(opencl::Device::Open(type, cache));
    const Lock lock(mutex);
    closed = true;
    work_done.notify_all();
  }

  void Serve(absl::StatusOr<opencl::Device> device) {
    Lock lock(mutex);
    opened = device.status();
    work_done.notify_all();
    if (!device.ok()) return;
    info = device->info();
    device->OnProgress([this] {
      const Lock noting(mutex);
      if (is_preparing) due_at = std::max(due_at, Clock::now() + kTimeToPrepare);
    });
    Session session(*std::move(device));
    while (true) {
      work_arrived.wait(lock, [&] { return !waiting.empty() || !discarded.empty() || closing; });
      if (!discarded.empty()) {
        auto objects = std::exchange(discarded, {});
        lock.unlock();
        objects.clear();
        session.launcher.DropUnused();
        lock.lock();
      } else if (!waiting.empty()) {
        RunNext(session, lock);
      } else {
        break;
      }
    }
    lock.unlock();  // Closing the device may hang too.
  }

  void RunNext(Session& session, Lock& lock) {
    Orders batch = {waiting.front()};
    waiting.pop_front();
    // Only those that are here already: no frame ever waits for company.
    std::erase_if(waiting, [&](const std::shared_ptr<Order>& order) {
      if (!batch[0]->job->Takes(*order->job, batch.size())) return false;
      batch.push_back(order);
      return true;
    });
    const Clock::time_point start = Clock::now();
    for (const auto& order : batch) order->given_up_at = start + order->patience;
    const bool is_frame = batch[0]->purpose == Purpose::kFrame;
    is_preparing = batch[0]->job->Prepares();
    turns_away_at = !is_frame                     ? start
                    : is_preparing && info.is_gpu ? start + kWaitForPreparation
                                                  : batch[0]->given_up_at;
    due_at = std::max(batch[0]->given_up_at, is_preparing ? start + kTimeToPrepare : start);
    work_done.notify_all();
    lock.unlock();
    const absl::Status status = RunBatch(session, batch);
    lock.lock();

    late_jobs = Clock::now() >= due_at ? late_jobs + 1 : 0;
    due_at = turns_away_at = Clock::time_point::max();
    if (late_jobs >= kMaxLateJobs) failure.Update(absl::DeadlineExceededError("it keeps stalling"));
    if (is_frame && (absl::IsInternal(status) || absl::IsResourceExhausted(status)))
      failure.Update(status);
    counts.batches += is_frame && status.ok() ? 1 : 0;
    for (const auto& order : batch) {
      order->result = status.ok() ? order->job->Outcome() : status;
      order->job.reset();
    }
    Health().IgnoreError();
    work_done.notify_all();
  }

  // Reports a change, too.
  absl::Status Health() {
    const bool is_overdue = failure.ok() && Clock::now() >= due_at;
    absl::Status health = is_overdue ? absl::DeadlineExceededError("it does not answer") : failure;
    if (std::exchange(reported, health) != health && report) report(health);
    return health;
  }

  absl::Status Await(const std::shared_ptr<Order>& order, Lock& lock) {
    waiting.push_back(order);
    work_arrived.notify_one();
    const auto end = [&] {
      return order->purpose == Purpose::kFrame ? std::min(order->given_up_at, turns_away_at)
                                               : std::min(due_at, Clock::now() + order->patience);
    };
    while (!order->result && failure.ok() && Clock::now() < end())
      work_done.wait_until(lock, end());
    if (order->result) return *order->result;
    std::erase(waiting, order);
    SPOTTER_RETURN_IF_ERROR(Health());
    return absl::UnavailableError("it is busy");
  }

  opencl::DeviceInfo info;
  std::function<void(const absl::Status&)> report;

  std::mutex mutex;
  std::condition_variable work_arrived;
  std::condition_variable work_done;
  std::deque<std::shared_ptr<Order>> waiting;
  std::vector<std::shared_ptr<void>> discarded;
  // For the job that is running.
  Clock::time_point turns_away_at = Clock::time_point::max();
  Clock::time_point due_at = Clock::time_point::max();
  bool is_preparing = false;
  int late_jobs = 0;
  absl::Status failure;
  absl::Status reported;
  Counts counts;
  std::optional<absl::Status> opened;
  bool closing = false;
  bool closed = false;
};

absl::StatusOr<std::shared_ptr<Accelerator>> Accelerator::Open(Options options) {
  const auto shared = std::make_shared<Shared>();
  shared->report = std::move(options.report);
  std::shared_ptr<Accelerator> accelerator(new Accelerator(shared));
  accelerator->thread_ = std::thread(&Shared::Work, shared, options.type, options.cache);
  Shared::Lock lock(shared->mutex);
  shared->work_done.wait_for(lock, kTimeToPrepare, [&] { return shared->opened.has_value(); });
  SPOTTER_RETURN_IF_ERROR(
      shared->opened.value_or(absl::DeadlineExceededError("the OpenCL drivers do not answer")));
  return accelerator;
}

Accelerator::Accelerator(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

Accelerator::~Accelerator() { Close() ? thread_.join() : thread_.detach(); }

bool Accelerator::Close() {
  Shared::Lock lock(shared_->mutex);
  shared_->report = nullptr;
  shared_->failure.Update(absl::CancelledError("it is closed"));
  shared_->work_arrived.notify_one();
  shared_->work_done.notify_all();
  if (!std::exchange(shared_->closing, true))
    shared_->work_done.wait_for(lock, kPatienceAtClose, [&] { return shared_->closed; });
  return shared_->closed;
}

const opencl::DeviceInfo& Accelerator::info() const { return shared_->info; }

absl::Status Accelerator::health() const {
  const Shared::Lock lock(shared_->mutex);
  return shared_->Health();
}

Accelerator::Counts Accelerator::counts() const {
  const Shared::Lock lock(shared_->mutex);
  return shared_->counts;
}

absl::Status Accelerator::Execute(const std::shared_ptr<Job>& job, Purpose purpose,
                                  Clock::duration patience) {
  Shared::Lock lock(shared_->mutex);
  const auto order =
      std::make_shared<Order>(Order{job, purpose, patience, Clock::now() + patience});
  absl::Status status = shared_->Await(order, lock);
  if (purpose == Purpose::kFrame)
    ++(status.ok() ? shared_->counts.frames : shared_->counts.fallbacks);
  return status;
}

void Accelerator::Discard(std::shared_ptr<void> object) {
  const Shared::Lock lock(shared_->mutex);
  shared_->discarded.push_back(std::move(object));
  shared_->work_arrived.notify_one();
}

}  // namespace spotter::device
