#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <thread>

#include "kernels/opencl/device.h"

namespace spotter::device {

struct Session;

// An OpenCL device behind a thread of its own, which alone calls the driver. So a driver that hangs
// holds up nobody else for long. Any thread may use it.
class Accelerator {
 public:
  using Clock = std::chrono::steady_clock;

  // It owns all that it touches, since it may outlive the wait for it.
  class Job {
   public:
    virtual ~Job() = default;

    // Whether `next`, which is waiting too, should run with the `count` jobs that this one leads.
    virtual bool Takes(const Job& /*next*/, size_t /*count*/) const { return false; }
    // It must first build or tune kernels. That may outlast the wait for it with no fault.
    virtual bool Prepares() const { return false; }
    // `batch` starts with this job. Internal and ResourceExhausted are the device's errors.
    virtual absl::Status Run(Session& session, std::span<Job* const> batch) = 0;
    // Asked after a run that went well, of each job of the batch.
    virtual absl::Status Outcome() const { return absl::OkStatus(); }
  };

  enum class Purpose {
    // An error of the device's puts it out of service.
    kFrame,
    // It is waited for as long as the driver makes progress, and frames are turned away meanwhile.
    // Its errors are its own.
    kLoad,
  };

  struct Options {
    opencl::DeviceType type = opencl::DeviceType::kAny;
    std::filesystem::path cache;
    // Told of each change of health(), on any thread.
    std::function<void(const absl::Status& health)> report;
  };

  struct Counts {
    int64_t frames = 0;     // That ran on the device.
    int64_t batches = 0;    // That those were in.
    int64_t fallbacks = 0;  // That did not.
  };

  static absl::StatusOr<std::shared_ptr<Accelerator>> Open(Options options);
  ~Accelerator();

  const opencl::DeviceInfo& info() const;
  // An error for good once the device has failed, and for as long as it is overdue with a job.
  absl::Status health() const;
  Counts counts() const;

  // Waits for the job, but no longer than `patience`. After an error, it may still be running.
  absl::Status Execute(const std::shared_ptr<Job>& job, Purpose purpose, Clock::duration patience);
  // Ends all waits, and refuses further jobs. It is false if the thread is still inside the driver,
  // whose handlers may then crash or hang in exit(): end the process with _exit.
  bool Close();
  // Lets go of it on the device's thread.
  void Discard(std::shared_ptr<void> object);

 private:
  struct Shared;

  explicit Accelerator(std::shared_ptr<Shared> shared);

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace spotter::device
