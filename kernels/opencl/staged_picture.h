#pragma once

#include <cstdint>
#include <memory>

#include "kernels/letterbox.h"

namespace spotter::opencl {

// All that Letterbox needs of one picture, in one block to upload: the rows that the canvas draws
// on, as they are, and where each pixel's samples lie. Making it needs no device.
class StagedPicture {
 public:
  // What a Buffer that holds it must start on.
  static constexpr int64_t kAlignment = 16;

  // Keeps nothing of `source`.
  static absl::StatusOr<StagedPicture> Of(const LetterboxDesc& desc, const uint8_t* source);

  const uint8_t* data() const { return bytes_.get(); }
  int64_t size() const { return size_; }

 private:
  std::unique_ptr<uint8_t[]> bytes_;
  int64_t size_ = 0;
};

}  // namespace spotter::opencl
