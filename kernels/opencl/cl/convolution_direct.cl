// Each work-item reads for itself, through the caches. This suits grouped layers, and devices whose
// local memory is no faster than the rest. If SHARED_INPUT is 1, a quad's filters are of one group.

kernel void convolve(PARAMETERS) {
  OPEN_OPERANDS;
  const uint quads = (filters + 3) / 4;
  const uint filter_quad = (uint)get_global_id(0) % quads;
  const uint first_pixel = (uint)get_global_id(0) / quads * ROWS;
  if (first_pixel >= pixels) return;

  uint4 corners[ROWS];
  float4 sums[ROWS];
#pragma unroll
  for (uint i = 0; i < ROWS; ++i) {
    corners[i] = CORNER_OF(first_pixel + i);
    sums[i] = 0.0f;
  }
  // Of each filter's group.
  const uint4 first_channels =
      min(4 * filter_quad + (uint4)(0, 1, 2, 3), (uint4)(filters - 1)) / group_filters * channels;

  uint column = 0;
  for (uint2 tap = 0; tap.s0 < taps.s0; ++tap.s0) {
    for (tap.s1 = 0; tap.s1 < taps.s1; ++tap.s1) {
      for (uint channel = 0; channel < channels; channel += SHARED_INPUT ? 4 : 1) {
        const uint4 reach = reach_of(tap, first_channels.s0 + channel, dilation, input_strides);
        float4 row[4];
#pragma unroll
        for (uint i = 0; i < (SHARED_INPUT ? 4 : 1); ++i)
          row[i] = weights_at(weights, column++ * quads + filter_quad);
#pragma unroll
        for (uint i = 0; i < ROWS; ++i) {
          const uint4 at = corners[i] + reach;
          if (!IS_INSIDE(at)) continue;
#if SHARED_INPUT
          sums[i] =
              add_products(sums[i], READ_INPUT(at.s2, input_strides.s1, channels - channel), row);
#else
          if (group_filters == 1) {
            sums[i] +=
                READ_INPUT(at.s2, channels * input_strides.s1, filters - 4 * filter_quad) * row[0];
            continue;
          }
          const uint4 lanes = at.s2 + (first_channels - first_channels.s0) * input_strides.s1;
          sums[i] +=
              (float4)(read1(input, lanes.s0, INPUT_CODING), read1(input, lanes.s1, INPUT_CODING),
                       read1(input, lanes.s2, INPUT_CODING), read1(input, lanes.s3, INPUT_CODING)) *
              row[0];
#endif
        }
      }
    }
  }

#pragma unroll 1
  for (uint pixel = first_pixel; pixel < min(first_pixel + ROWS, pixels); ++pixel) {
    FINISH(sums[0], pixel, filter_quad);
    rotate_sums(sums);
  }
}
