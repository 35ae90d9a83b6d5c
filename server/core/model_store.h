#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "server/core/registry.h"

namespace spotter::server {

// The models in service, which a reload replaces all at once. Any thread may ask for them, and one
// thread may reload.
class ModelStore {
 public:
  static absl::StatusOr<std::unique_ptr<ModelStore>> Load(std::vector<DetectorOptions> options);

  // They stay good for as long as they are held.
  std::shared_ptr<const Registry> current() const;

  // Loads and warms all models again. After an error the old ones stay.
  absl::Status Reload();
  // Call it at intervals. It is true once a file differs from what was last read, and has stayed
  // the same since the call before: a copy in progress is left to finish. After a failure it is
  // also true at growing intervals, since the cause may be a file that is not known yet. And it is
  // true once a device is back that was out of service at the last load.
  bool NeedsReload();

  const DeviceChoice& device() const { return options_.front().device; }
  int64_t reloads() const { return reloads_; }
  int64_t failed_reloads() const { return failed_reloads_; }

 private:
  // A file's inode, size and time of change, through any links. Zeros if it is missing.
  using Stamp = std::tuple<uint64_t, int64_t, int64_t, int64_t>;
  using Stamps = std::map<std::filesystem::path, Stamp>;

  explicit ModelStore(std::vector<DetectorOptions> options) : options_(std::move(options)) {}
  static Stamp StampOf(const std::filesystem::path& file);
  // The same files as they are now.
  static Stamps Restamped(Stamps stamps);
  bool DeviceIsDown() const;
  void Watch(const std::filesystem::path& file);
  absl::StatusOr<Registry> Read();

  const std::vector<DetectorOptions> options_;
  Stamps read_;  // As they were just before they were last read.
  Stamps seen_;
  bool missed_device_ = false;
  int retry_interval_ = 0;  // In calls of NeedsReload, or 0 if the last load went well.
  int calls_since_reload_ = 0;
  std::atomic<int64_t> reloads_ = 0;
  std::atomic<int64_t> failed_reloads_ = 0;

  mutable std::mutex mutex_;
  std::shared_ptr<const Registry> current_;
};

}  // namespace spotter::server
