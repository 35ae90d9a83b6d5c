#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"
#include "kernels/letterbox.h"

namespace spotter::cpu {

class ResizePlan;

class Letterbox {
 public:
  static absl::StatusOr<Letterbox> Create(const LetterboxDesc& desc, Isa isa = BestIsa());

  // Reads only the rows of `source` that it needs, and nothing past a row's last pixel.
  absl::Status Run(Context& context, const uint8_t* source, float* canvas) const;

  const LetterboxDesc& desc() const { return desc_; }
  Isa isa() const { return isa_; }

 private:
  // What is resized at a time: all channels of RGB, or one plane of YUV.
  struct Part {
    std::shared_ptr<const ResizePlan> plan;
    int64_t offset;
    int64_t row_stride;
  };

  Letterbox(const LetterboxDesc& desc, Isa isa);

  void AddPart(const SamplePlane& plane, std::vector<int32_t> channels);
  void AddParts(const PixelLayout& source);
  void AddParts(const YuvLayout& source);
  void WritePadding(int64_t begin, int64_t end, float* canvas) const;
  void WriteBand(const uint8_t* source, int64_t begin, int64_t end, Buffer& buffer,
                 float* canvas) const;

  LetterboxDesc desc_;
  Isa isa_;
  Extent resized_;  // Before it is turned.
  std::vector<Part> parts_;
};

}  // namespace spotter::cpu
