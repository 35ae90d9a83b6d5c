#pragma once

#include <algorithm>

#include "kernels/convolution.h"
#include "kernels/cpu/simd/gemm.h"

namespace spotter::cpu {

// One group's channels of a convolution's input, as words.
struct InputWords {
  const simd::Word* data;
  int64_t pitch;
  int64_t length;
  const simd::Word* padding;  // `length` equal words, which stand for any pixel outside.
};

// Describes the patches of consecutive output pixels as tiles for the matrix product.
class PatchWalker {
 public:
  PatchWalker(const ConvolutionDesc& desc, const InputWords& input, int64_t first_pixel)
      : input_(input),
        window_(desc.window),
        kernel_(desc.weights.extent()),
        size_(desc.input.extent()),
        output_(desc.output.extent()) {
    if (kernel_ == Extent{1, 1} && window_ == Window{}) {
      // Rows mean nothing to a pointwise convolution, and as one long row no tile is split.
      size_ = output_ = {1, desc.input.batch() * size_.height * size_.width};
      x_ = first_pixel;
    } else {
      x_ = first_pixel % output_.width;
      y_ = first_pixel / output_.width % output_.height;
      picture_ = first_pixel / output_.width / output_.height;
    }
    const Extent span = SpanOf(kernel_, window_.dilation);
    last_inside_ = {size_.height - span.height, size_.width - span.width};
  }

  // `segments` has room for one per tap.
  simd::Tile Next(int rows, simd::Segment* segments) {
    const Corner first = Here();
    const int64_t last_left = first.left + (rows - 1) * window_.stride.width;
    if (x_ + rows <= output_.width && first.top >= 0 && first.top <= last_inside_.height &&
        first.left >= 0 && last_left <= last_inside_.width) {
      Advance(rows);
      return InsideRow(first, rows, segments);
    }
    return Anywhere(rows, segments);
  }

 private:
  // A patch's first tap, which may lie in the padding.
  struct Corner {
    int64_t top;
    int64_t left;
    int64_t offset;
  };

  Corner Here() const {
    const int64_t top = y_ * window_.stride.height - window_.pad_before.height;
    const int64_t left = x_ * window_.stride.width - window_.pad_before.width;
    return {top, left, ((picture_ * size_.height + top) * size_.width + left) * input_.pitch};
  }

  // Up to the end of the row.
  void Advance(int pixels) {
    if ((x_ += pixels) == output_.width) x_ = 0, ++y_;
    if (y_ == output_.height) y_ = 0, ++picture_;
  }

  int64_t TapOffset(int64_t i, int64_t j) const {
    return (i * window_.dilation.height * size_.width + j * window_.dilation.width) * input_.pitch;
  }

  // The usual case: evenly spaced patches that touch no padding.
  simd::Tile InsideRow(const Corner& first, int rows, simd::Segment* segments) const {
    // Where a row of taps is adjacent in memory it is one segment, which matters with few channels.
    const bool adjacent = window_.dilation.width == 1 && input_.pitch == input_.length;
    const int64_t taps_per_segment = adjacent ? kernel_.width : 1;
    const int64_t spacing = window_.stride.width * input_.pitch;
    int count = 0;
    for (int64_t i = 0; i < kernel_.height; ++i) {
      for (int64_t j = 0; j < kernel_.width; j += taps_per_segment) {
        simd::Segment& segment = segments[count++];
        segment.weight_row = (i * kernel_.width + j) * input_.length;
        const simd::Word* pixel = input_.data + first.offset + TapOffset(i, j);
#pragma GCC unroll 6
        for (int r = 0; r < simd::kTileRows; ++r)
          segment.rows[r] = pixel + (r < rows ? r * spacing : 0);
      }
    }
    return {rows, count, segments, taps_per_segment * input_.length};
  }

  simd::Tile Anywhere(int rows, simd::Segment* segments) {
    Corner corners[simd::kTileRows];
    for (int r = 0; r < rows; ++r, Advance(1)) corners[r] = Here();
    std::fill(corners + rows, std::end(corners), corners[0]);
    int count = 0;
    for (int64_t i = 0; i < kernel_.height; ++i) {
      for (int64_t j = 0; j < kernel_.width; ++j) {
        simd::Segment& segment = segments[count];
        segment.weight_row = (i * kernel_.width + j) * input_.length;
        bool any = false;
        for (int r = 0; r < simd::kTileRows; ++r) {
          const int64_t y = corners[r].top + i * window_.dilation.height;
          const int64_t x = corners[r].left + j * window_.dilation.width;
          const bool real = y >= 0 && y < size_.height && x >= 0 && x < size_.width;
          segment.rows[r] =
              real ? input_.data + (corners[r].offset + TapOffset(i, j)) : input_.padding;
          any |= real;
        }
        // A tap that is zeros for the whole tile is dropped: common with large dilations.
        if (any || *input_.padding != 0) ++count;
      }
    }
    return {rows, count, segments, input_.length};
  }

  InputWords input_;
  Window window_;
  Extent kernel_;
  Extent size_;
  Extent output_;
  Extent last_inside_;  // The last corner whose patch ends inside the input.
  int64_t x_ = 0;
  int64_t y_ = 0;
  int64_t picture_ = 0;
};

}  // namespace spotter::cpu
