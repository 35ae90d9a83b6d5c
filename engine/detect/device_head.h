#pragma once

#include <span>
#include <vector>

#include "engine/detect/head.h"
#include "engine/device/session.h"
#include "kernels/opencl/box_finder.h"

namespace spotter {

// Head::Decode on a device, for one canvas. Only the candidates are read back.
class DeviceHead {
 public:
  // What is asked of one frame of a batch, and its answer.
  struct Search {
    float min_score = 0;
    std::vector<Detection> candidates;
    bool overflowed = false;  // Some rows held NaN.

    opencl::BoxList request;  // The device reads it while the search is queued.
    std::vector<uint32_t> reply;
  };

  // A head that selects its own rows has few, and checks that only the CPU makes.
  static bool Suits(const Head& head, const device::Program& program);
  // The head must outlive it.
  static absl::StatusOr<DeviceHead> Create(const opencl::Device& device, const Head& head,
                                           const Plan& plan, Extent canvas);

  // Follows the program's Queue, and waits for it. There is one search for each of `frames`.
  absl::Status Decode(device::Session& session, const device::Program& program,
                      const opencl::Buffer& frames, std::span<Search* const> searches) const;

 private:
  explicit DeviceHead(const Head& head) : head_(&head) {}
  int64_t ListBytes(int64_t entries) const;
  absl::Status Queue(const device::Program& program, const opencl::Buffer& frames,
                     const opencl::Buffer& lists) const;
  absl::Status Collect(const opencl::Buffer& list, Search& search) const;

  const Head* head_;
  std::vector<opencl::BoxFinder> finders_;  // One for each branch.
  int64_t rows_ = 0;
};

}  // namespace spotter
