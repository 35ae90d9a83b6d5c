// A work-group of GROUP items makes PIXELS x FILTERS outputs. In each step it brings DEPTH columns
// of both matrices into local memory. SLICES work-items share a block of sums and split its depth,
// which keeps a GPU busy on a small output.

#define QUADS (FILTERS / 4)
#define BLOCKS (GROUP / SLICES)
#define BANDS (BLOCKS / QUADS)  // A work-item's pixels are this far apart.
#define PIXELS (BANDS * ROWS)
#define COLUMNS (DEPTH / 4)  // In float4, as all of local memory is counted.
#define PATCH_LOADS ((PIXELS * COLUMNS + GROUP - 1) / GROUP)
#define WEIGHT_LOADS ((DEPTH * QUADS + GROUP - 1) / GROUP)

// Local memory holds [PIXELS][COLUMNS] patches, with padded rows so that pixels spread over the
// banks, and [DEPTH][QUADS] weights. At the end it holds the slices' sums.
#define PATCH_ROW (COLUMNS + 1)
#define OPERAND_CELLS (PIXELS * PATCH_ROW + DEPTH * QUADS)
#define SUM_CELLS (SLICES > 1 ? GROUP * ROWS : 0)

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void convolve(PARAMETERS) {
  OPEN_OPERANDS;
  local float4 memory[OPERAND_CELLS > SUM_CELLS ? OPERAND_CELLS : SUM_CELLS];
  local float4* const patch_tile = memory;
  local float4* const weight_tile = memory + PIXELS * PATCH_ROW;

  const uint item = get_local_id(0);
  const uint quads = (filters + 3) / 4;
  const uint filter_tiles = (quads + QUADS - 1) / QUADS;
  const uint first_pixel = (uint)get_group_id(0) / filter_tiles * PIXELS;
  const uint first_quad = (uint)get_group_id(0) % filter_tiles * QUADS;
  const uint padded_channels = (channels + 3) / 4 * 4;
  const uint depth = taps.s0 * taps.s1 * padded_channels;

  // A work-item gathers one column of several pixels. A tile that hangs over the edge repeats the
  // last pixel or quad, and drops those sums.
  uint4 corners[PATCH_LOADS];
#pragma unroll
  for (uint i = 0; i < PATCH_LOADS; ++i)
    corners[i] = CORNER_OF(first_pixel + (item + i * GROUP) / COLUMNS);
  const uint4 steps = (uint4)(0, 1, 2, 3) * input_strides.s1;
  const bool is_whole = are_whole_quads(input, input_strides, steps.s1, channels);
  uint2 tap = 0;
  uint channel = 4 * (item % COLUMNS);
  const uint loaded_quad = min(first_quad + item % QUADS, quads - 1);

  const uint slice = item / BLOCKS;
  const uint band = item % BLOCKS / QUADS;
  const uint filter_quad = item % QUADS;
  float4 sums[ROWS];
#pragma unroll
  for (uint i = 0; i < ROWS; ++i) sums[i] = 0.0f;

  // Each round fetches one step's operands while it multiplies those of the step before.
  for (uint start = 0;; start += DEPTH, channel += DEPTH) {
    for (; channel >= padded_channels; channel -= padded_channels)
      tap = tap.s1 + 1 < taps.s1 ? (uint2)(tap.s0, tap.s1 + 1) : (uint2)(tap.s0 + 1, 0);
    const uint4 reach = reach_of(tap, channel, dilation, input_strides);
    InputQuad patches[PATCH_LOADS];
    GATHER(patches, corners, PATCH_LOADS, reach, is_whole, steps,
           tap.s0 < taps.s0 ? channels - channel : 0);
    WeightQuad fetched[WEIGHT_LOADS];
#pragma unroll
    for (uint i = 0; i < WEIGHT_LOADS; ++i) {
      const uint row = start + (item + i * GROUP) / QUADS;
      fetched[i] = 0;
      if (row < min(depth, start + DEPTH)) fetched[i] = weights[row * quads + loaded_quad];
    }

    if (start > 0) {
#pragma unroll
      for (uint step = 0; step < COLUMNS / SLICES; ++step) {
        const uint column = slice + step * SLICES;
        float4 rows[4];
#pragma unroll
        for (uint i = 0; i < 4; ++i) rows[i] = weight_tile[(4 * column + i) * QUADS + filter_quad];
#pragma unroll
        for (uint i = 0; i < ROWS; ++i)
          sums[i] =
              add_products(sums[i], patch_tile[(band + i * BANDS) * PATCH_ROW + column], rows);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (start >= depth) break;

#pragma unroll
    for (uint i = 0; i < PATCH_LOADS; ++i) {
      const uint pixel = (item + i * GROUP) / COLUMNS;
      if (pixel < PIXELS) patch_tile[pixel * PATCH_ROW + item % COLUMNS] = DECODE(patches[i]);
    }
#pragma unroll
    for (uint i = 0; i < WEIGHT_LOADS; ++i) {
      if (item + i * GROUP < DEPTH * QUADS)
        weight_tile[item + i * GROUP] = DECODE_WEIGHTS(fetched[i]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

#if SLICES > 1
#pragma unroll
  for (uint i = 0; i < ROWS; ++i) memory[(slice * ROWS + i) * BLOCKS + item % BLOCKS] = sums[i];
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  if (first_quad + filter_quad >= quads) return;
#pragma unroll 1
  for (uint row = slice; row < ROWS; row += SLICES) {
#if SLICES > 1
    sums[0] = 0.0f;
    for (uint i = 0; i < SLICES; ++i) sums[0] += memory[(i * ROWS + row) * BLOCKS + item % BLOCKS];
#endif
    const uint pixel = first_pixel + band + row * BANDS;
    if (pixel < pixels) FINISH(sums[0], pixel, first_quad + filter_quad);
    rotate_sums(sums);
  }
}
