#pragma once

#include <optional>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "engine/image/codec.h"
#include "engine/image/picture.h"
#include "engine/image/pixels.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/letterbox.h"

namespace spotter {

// From a picture to a network's input, in three steps: Open, Decode, WriteCanvas. One thread keeps
// one reader, which reuses its memory and its resizing plan. A bad picture gives InvalidArgument.
class PictureReader {
 public:
  // Reads the header, checks the limits, and returns the upright size. The picture's bytes must
  // outlive the last call to WriteCanvas.
  absl::StatusOr<Extent> Open(const Picture& picture);

  // Given the picture's own size, decodes it as OpenCV does. Given less, may decode to YUV, and at
  // a reduced scale that is still at least `needed`, which is upright.
  absl::Status Decode(Extent needed);

  // The canvas is dense NHWC with 3 channels. One picture may be written any number of times.
  // `window` is the part to write, in pixels of the upright picture at its own size.
  absl::Status WriteCanvas(const Rect& window, const Placement& placement,
                           const Normalization& normalization, cpu::Isa isa, cpu::Context& context,
                           float* canvas);

  // What WriteCanvas works from, for another back end. It lasts until the next Open or Decode.
  struct Source {
    LetterboxDesc desc;
    const uint8_t* data;
  };
  absl::StatusOr<Source> SourceOf(const Rect& window, const Placement& placement,
                                  const Normalization& normalization) const;

  // Forgets the picture, and frees the memory of an unusually large one. Open does so too.
  void Close();

 private:
  const Codec* codec_ = nullptr;  // Null unless a file is open.
  absl::string_view file_;
  Orientation orientation_;
  std::optional<Pixels> pixels_;

  cpu::Buffer memory_;
  bool memory_is_large_ = false;
  std::optional<cpu::Letterbox> letterbox_;
};

}  // namespace spotter
