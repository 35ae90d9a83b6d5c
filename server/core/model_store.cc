#include "server/core/model_store.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "engine/device/accelerator.h"
#include "kernels/status.h"

namespace spotter::server {
namespace {

// Makes the plans for the usual cameras, so that no request waits for them.
absl::Status Warm(const Registry& registry) {
  Detector::Workspace workspace;
  for (const Extent size : {Extent{720, 1280}, Extent{480, 640}}) {
    const std::vector<uint8_t> grey(size.height * size.width, 128);
    const RawPicture picture = {
        .format = PixelFormat::kGray, .width = size.width, .height = size.height, .data = grey};
    for (const auto& detector : registry.all()) {
      SPOTTER_RETURN_IF_ERROR(
          Within(detector->info().name, detector->Detect(picture, {}, workspace).status()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelStore>> ModelStore::Load(std::vector<DetectorOptions> options) {
  std::unique_ptr<ModelStore> store(new ModelStore(std::move(options)));
  SPOTTER_ASSIGN_OR_RETURN(Registry registry, store->Read());
  store->current_ = std::make_shared<const Registry>(std::move(registry));
  return store;
}

std::shared_ptr<const Registry> ModelStore::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

absl::Status ModelStore::Reload() {
  const bool was_down = DeviceIsDown();
  absl::StatusOr<Registry> registry = Read();
  missed_device_ = was_down || DeviceIsDown();
  absl::Status status = registry.ok() ? Warm(*registry) : registry.status();
  if (status.ok() && Restamped(read_) != read_)
    status = absl::AbortedError("a file changed while it was being read");
  if (status.ok()) {
    auto models = std::make_shared<const Registry>(*std::move(registry));
    const std::lock_guard lock(mutex_);
    current_.swap(models);  // The old ones are freed outside the lock.
  }
  retry_interval_ = status.ok() ? 0 : std::clamp(2 * retry_interval_, 2, 64);
  calls_since_reload_ = 0;
  ++(status.ok() ? reloads_ : failed_reloads_);
  return status;
}

bool ModelStore::NeedsReload() {
  const Stamps before = std::exchange(seen_, Restamped(read_));
  const bool retries = retry_interval_ > 0 && ++calls_since_reload_ >= retry_interval_;
  return (retries || (missed_device_ && !DeviceIsDown()) || seen_ != read_) && seen_ == before;
}

bool ModelStore::DeviceIsDown() const {
  return device().accelerator != nullptr && !device().accelerator->health().ok();
}

ModelStore::Stamp ModelStore::StampOf(const std::filesystem::path& file) {
  struct stat facts = {};
  if (stat(file.c_str(), &facts) != 0) return {};
  return {facts.st_ino, facts.st_size, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec};
}

ModelStore::Stamps ModelStore::Restamped(Stamps stamps) {
  for (auto& [file, stamp] : stamps) stamp = StampOf(file);
  return stamps;
}

void ModelStore::Watch(const std::filesystem::path& file) {
  if (!file.empty()) read_.try_emplace(file, StampOf(file));
}

absl::StatusOr<Registry> ModelStore::Read() {
  const auto watch_files_of = [&](const Registry& registry) {
    for (const auto& detector : registry.all()) {
      for (const std::filesystem::path& file : detector->info().files) Watch(file);
    }
  };
  read_.clear();
  if (current_ != nullptr) watch_files_of(*current_);
  for (const DetectorOptions& options : options_) {
    for (const auto& file : {options.model, options.labels, options.config}) Watch(file);
  }
  SPOTTER_ASSIGN_OR_RETURN(Registry registry, Registry::Load(options_));
  watch_files_of(registry);
  return registry;
}

}  // namespace spotter::server
