// Convolution as the product of a [pixels, depth] matrix of patches, which is gathered on the fly,
// and the [filters, depth] matrix that the weights already are in either layout.
//
// A work-group makes PIXELS x FILTERS outputs. In each step it brings DEPTH columns of both
// matrices into local memory, and every work-item adds to a block of 4 x 4 sums. SLICES work-items
// share a block and split its depth, which keeps a GPU busy on a small output.

#define GROUP (PIXELS / 4 * FILTERS / 4 * SLICES)
#define PATCH_LOADS (PIXELS * DEPTH / GROUP)
#define WEIGHT_LOADS (FILTERS * DEPTH / GROUP)

// Local memory holds [DEPTH][PIXELS] patches and [DEPTH][FILTERS] weights, with padded rows so that
// writes down a column spread over the banks. At the end it holds the sums.
#define PATCH_ROW (PIXELS + 4)
#define WEIGHT_ROW (FILTERS + 4)
#define OPERAND_FLOATS (DEPTH * (PATCH_ROW + WEIGHT_ROW))
#define SUM_FLOATS (16 * GROUP)
#define LOCAL_FLOATS (OPERAND_FLOATS > SUM_FLOATS ? OPERAND_FLOATS : SUM_FLOATS)

// Cell `index` of a block of pixels by channels, counted in the order of global memory so that
// neighbouring work-items touch neighbouring addresses.
#ifdef NHWC
#define PIXEL_OF(index, pixels, channels) ((index) / (channels))
#define CHANNEL_OF(index, pixels, channels) ((index) % (channels))
#else
#define PIXEL_OF(index, pixels, channels) ((index) % (pixels))
#define CHANNEL_OF(index, pixels, channels) ((index) / (pixels))
#endif

// `pixel` is counted over the whole batch.
uint offset_of(uint pixel, uint channel, uint area, uint4 strides) {
#ifdef NHWC
  return pixel * strides.s3 + channel;
#else
  return pixel / area * strides.s0 + channel * area + pixel % area;
#endif
}

// Pairs are (y, x). `taps` has (y, x, offset, 0) for each column of the patches, relative to the
// window's corner. Coordinates are unsigned and wrap, so one comparison finds both paddings.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void convolve(
    BUFFER(input), BUFFER(weights), BUFFER(bias), BUFFER(output), BUFFER(residual), BUFFER(taps),
    uint pixels, uint filters, uint depth, uint2 input_size, uint2 output_size, uint2 stride,
    uint2 padding, uint4 input_strides, uint4 output_strides, uint4 residual_strides, uint has_bias,
    uint residual_order, ACTIVATION) {
  OPEN(const ELEMENT, input);
  OPEN(const ELEMENT, weights);
  OPEN(const ELEMENT, bias);
  OPEN(ELEMENT, output);
  OPEN(const ELEMENT, residual);
  OPEN(const uint4, taps);
  local float4 memory[LOCAL_FLOATS / 4];
  local float* const patch_tile = (local float*)memory;
  local float* const weight_tile = patch_tile + DEPTH * PATCH_ROW;
  local const float* const sum_tile = (local const float*)memory;

  const uint item = get_local_id(0);
  const uint filter_tiles = (filters + FILTERS - 1) / FILTERS;
  const uint first_pixel = (uint)get_group_id(0) / filter_tiles * PIXELS;
  const uint first_filter = (uint)get_group_id(0) % filter_tiles * FILTERS;
  const uint area = output_size.s0 * output_size.s1;

  // The corners of the windows that this work-item gathers from. A tile that hangs over the edge
  // repeats the last pixel or filter, and drops those sums.
  uint4 corners[PATCH_LOADS];
#pragma unroll
  for (uint i = 0; i < PATCH_LOADS; ++i) {
    const uint pixel = min(first_pixel + PIXEL_OF(item + i * GROUP, PIXELS, DEPTH), pixels - 1);
    const uint within = pixel % area;
    const uint2 corner =
        (uint2)(within / output_size.s1, within % output_size.s1) * stride - padding;
    const uint offset = pixel / area * input_strides.s0 + corner.s0 * input_strides.s2 +
                        corner.s1 * input_strides.s3;
    corners[i] = (uint4)(corner.s0, corner.s1, offset, 0);
  }

  const uint slice = item / (GROUP / SLICES);
  const uint block = item % (GROUP / SLICES);
  const uint block_pixel = 4 * PIXEL_OF(block, PIXELS / 4, FILTERS / 4);
  const uint block_filter = 4 * CHANNEL_OF(block, PIXELS / 4, FILTERS / 4);
  // Each vector runs along the axis that is contiguous in the output.
  float4 sums[4] = {0.0f, 0.0f, 0.0f, 0.0f};

  // Each round fetches one step's operands while it multiplies those of the step before.
  for (uint start = 0;; start += DEPTH) {
    float patches[PATCH_LOADS];
    float factors[WEIGHT_LOADS];
#pragma unroll
    for (uint i = 0; i < PATCH_LOADS; ++i) {
      const uint column = start + CHANNEL_OF(item + i * GROUP, PIXELS, DEPTH);
      const uint4 tap = corners[i] + taps[min(column, depth - 1)];
      const bool inside = column < depth && tap.s0 < input_size.s0 && tap.s1 < input_size.s1;
      patches[i] = inside ? load(input, tap.s2) : 0;
    }
#pragma unroll
    for (uint i = 0; i < WEIGHT_LOADS; ++i) {
      const uint filter = min(first_filter + (item + i * GROUP) / DEPTH, filters - 1);
      const uint column = start + (item + i * GROUP) % DEPTH;
      factors[i] = column < depth ? load(weights, filter * depth + column) : 0;
    }

    if (start > 0) {
#pragma unroll
      for (uint i = 0; i < DEPTH / SLICES; ++i) {
        const uint column = slice + i * SLICES;
        const float4 patch = memory[(column * PATCH_ROW + block_pixel) / 4];
        const float4 factor = memory[(DEPTH * PATCH_ROW + column * WEIGHT_ROW + block_filter) / 4];
#ifdef NHWC
        const float4 along = factor, across = patch;
#else
        const float4 along = patch, across = factor;
#endif
        sums[0] += across.s0 * along;
        sums[1] += across.s1 * along;
        sums[2] += across.s2 * along;
        sums[3] += across.s3 * along;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (start >= depth) break;

#pragma unroll
    for (uint i = 0; i < PATCH_LOADS; ++i) {
      const uint cell = item + i * GROUP;
      patch_tile[CHANNEL_OF(cell, PIXELS, DEPTH) * PATCH_ROW + PIXEL_OF(cell, PIXELS, DEPTH)] =
          patches[i];
    }
#pragma unroll
    for (uint i = 0; i < WEIGHT_LOADS; ++i) {
      const uint cell = item + i * GROUP;
      weight_tile[cell % DEPTH * WEIGHT_ROW + cell / DEPTH] = factors[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  // Going through local memory both joins the slices and puts the stores in order.
#pragma unroll
  for (uint i = 0; i < 4; ++i) {
#ifdef NHWC
    const uint cell = (block_pixel + i) * FILTERS + block_filter;
#else
    const uint cell = (block_filter + i) * PIXELS + block_pixel;
#endif
    memory[(slice * PIXELS * FILTERS + cell) / 4] = sums[i];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint cell = item; cell < PIXELS * FILTERS; cell += GROUP) {
    const uint pixel = first_pixel + PIXEL_OF(cell, PIXELS, FILTERS);
    const uint filter = first_filter + CHANNEL_OF(cell, PIXELS, FILTERS);
    if (pixel >= pixels || filter >= filters) continue;
    float value = has_bias ? load(bias, filter) : 0;
    for (uint i = 0; i < SLICES; ++i) value += sum_tile[i * PIXELS * FILTERS + cell];
    const uint addend = offset_of(pixel, filter, area, residual_strides);
    const float added = residual_order == NO_RESIDUAL ? 0 : load(residual, addend);
    if (residual_order == BEFORE_ACTIVATION) value += added;
    value = ACTIVATE(value);
    if (residual_order == AFTER_ACTIVATION) value += added;
    store(output, offset_of(pixel, filter, area, output_strides), value);
  }
}
