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
constexpr std::chrono::seconds kPatienceAtClose(1);

struct Order {
  std::shared_ptr<Accelerator::Job> job;
  Accelerator::Purpose purpose;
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
  // Copies that are still queued use the jobs' memory.
  if (!status.ok()) session.device().Finish().IgnoreError();
  return status;
}

}  // namespace

// The thread keeps this alive, should it be left behind in a driver.
struct Accelerator::Shared {
  using Lock = std::unique_lock<std::mutex>;

  void Work(opencl::Device device) {
    std::optional<Session> session(std::move(device));
    for (Lock lock(mutex); true;) {
      work_arrived.wait(lock, [&] { return !waiting.empty() || !discarded.empty() || closing; });
      if (!discarded.empty()) {
        auto objects = std::exchange(discarded, {});
        lock.unlock();
        objects.clear();
        session->launcher.DropUnused();
        lock.lock();
      } else if (!waiting.empty()) {
        RunNext(*session, lock);
      } else {
        break;
      }
    }
    session.reset();
    const Lock lock(mutex);
    closed = true;
    work_done.notify_all();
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
    running = batch[0]->purpose;
    lock.unlock();
    const absl::Status status = RunBatch(session, batch);
    lock.lock();

    const bool is_frame = std::exchange(running, std::nullopt) == Purpose::kFrame;
    const absl::Status before = Health();
    late_jobs = std::exchange(overdue, false) ? late_jobs + 1 : 0;
    if (late_jobs >= kMaxLateJobs) failure.Update(absl::DeadlineExceededError("it keeps stalling"));
    if (is_frame && (absl::IsInternal(status) || absl::IsResourceExhausted(status)))
      failure.Update(status);
    counts.launches += is_frame && status.ok() ? 1 : 0;
    for (const auto& order : batch) {
      order->result = status.ok() ? order->job->Outcome() : status;
      order->job.reset();
    }
    Announce(before);
  }

  absl::Status Health() const {
    return failure.ok() && overdue ? absl::DeadlineExceededError("it does not answer") : failure;
  }

  void Announce(const absl::Status& before) {
    if (report && Health() != before) report(Health());
    work_done.notify_all();
  }

  absl::Status Await(const std::shared_ptr<Order>& order, Clock::duration patience, Lock& lock) {
    const auto is_turned_away = [&] {
      return !Health().ok() || (order->purpose == Purpose::kFrame && running == Purpose::kLoad);
    };
    waiting.push_back(order);
    work_arrived.notify_one();
    const bool is_settled =
        work_done.wait_for(lock, patience, [&] { return order->result || is_turned_away(); });
    if (order->result) return *order->result;
    // A job that merely waited behind others says nothing about the device.
    if (std::erase(waiting, order) == 0 && !is_settled) {
      overdue = true;
      Announce(absl::OkStatus());
    }
    return Health().ok() ? absl::UnavailableError("it is busy") : Health();
  }

  opencl::DeviceInfo info;
  std::function<void(const absl::Status&)> report;

  std::mutex mutex;
  std::condition_variable work_arrived;
  std::condition_variable work_done;
  std::deque<std::shared_ptr<Order>> waiting;
  std::vector<std::shared_ptr<void>> discarded;
  std::optional<Purpose> running;
  bool overdue = false;
  int late_jobs = 0;
  absl::Status failure;
  Counts counts;
  bool closing = false;
  bool closed = false;
};

absl::StatusOr<std::shared_ptr<Accelerator>> Accelerator::Open(Options options) {
  SPOTTER_ASSIGN_OR_RETURN(opencl::Device device,
                           opencl::Device::Open(options.type, options.cache));
  auto shared = std::make_shared<Shared>();
  shared->info = device.info();
  shared->report = std::move(options.report);
  std::shared_ptr<Accelerator> accelerator(new Accelerator(shared));
  accelerator->thread_ = std::thread(&Shared::Work, std::move(shared), std::move(device));
  return accelerator;
}

Accelerator::Accelerator(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

Accelerator::~Accelerator() {
  Shared::Lock lock(shared_->mutex);
  shared_->closing = true;
  shared_->report = nullptr;
  shared_->work_arrived.notify_one();
  const bool closed =
      shared_->work_done.wait_for(lock, kPatienceAtClose, [&] { return shared_->closed; });
  lock.unlock();
  closed ? thread_.join() : thread_.detach();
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
  absl::Status status =
      shared_->Await(std::make_shared<Order>(Order{job, purpose}), patience, lock);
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
