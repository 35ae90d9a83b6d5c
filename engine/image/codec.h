#pragma once

#include <absl/strings/string_view.h>

#include "engine/image/pixels.h"
#include "kernels/cpu/buffer.h"

namespace spotter {

struct PictureHeader {
  Extent size;  // As stored.
  Orientation orientation;
};

// A file format that Spotter reads. Neither function prints, or keeps any state.
struct Codec {
  absl::string_view name;
  // Spends nothing on the size that the file claims.
  absl::StatusOr<PictureHeader> (*read_header)(absl::string_view file);
  // All of the picture or an error. The pixels lie in `memory`, and may be reduced as long as they
  // are still at least `needed`, which is as stored. They are YUV only if less than all is needed.
  absl::StatusOr<Pixels> (*decode)(absl::string_view file, Extent needed, cpu::Buffer& memory);
};

extern const Codec kJpegCodec;
extern const Codec kPngCodec;
extern const Codec kWebpCodec;

// The codec for a file, by its first bytes. An error names the format if it is a known one.
absl::StatusOr<const Codec*> CodecFor(absl::string_view file);

}  // namespace spotter
