#include "kernels/window.h"

#include <algorithm>

namespace spotter {
namespace {

absl::Status CheckRange(absl::string_view name, Extent value, int64_t least) {
  const auto [low, high] = std::minmax(value.height, value.width);
  if (low >= least && high <= kMaxElements) return absl::OkStatus();
  return Invalid(name, " is ", ToString(value), ", but must be from ", least, " to ", kMaxElements);
}

}  // namespace

Extent SpanOf(Extent kernel, Extent dilation) {
  return {(kernel.height - 1) * dilation.height + 1, (kernel.width - 1) * dilation.width + 1};
}

absl::Status Validate(const Window& window, Extent kernel) {
  SPOTTER_RETURN_IF_ERROR(CheckRange("kernel", kernel, 1));
  SPOTTER_RETURN_IF_ERROR(CheckRange("stride", window.stride, 1));
  SPOTTER_RETURN_IF_ERROR(CheckRange("dilation", window.dilation, 1));
  SPOTTER_RETURN_IF_ERROR(CheckRange("pad_before", window.pad_before, 0));
  return CheckRange("pad_after", window.pad_after, 0);
}

absl::StatusOr<Extent> OutputExtent(const Window& window, Extent kernel, Extent input) {
  SPOTTER_RETURN_IF_ERROR(Validate(window, kernel));
  const Extent span = SpanOf(kernel, window.dilation);
  const Extent padded = {input.height + window.pad_before.height + window.pad_after.height,
                         input.width + window.pad_before.width + window.pad_after.width};
  if (span.height > padded.height || span.width > padded.width) {
    return Invalid("kernel spans ", ToString(span), ", more than the padded input's ",
                   ToString(padded));
  }
  return Extent{(padded.height - span.height) / window.stride.height + 1,
                (padded.width - span.width) / window.stride.width + 1};
}

}  // namespace spotter
