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
  // A quad of the input is four neighbouring channels, or one channel of each filter's group.
  const uint4 steps =
      (SHARED_INPUT ? (uint4)(0, 1, 2, 3) : first_channels - first_channels.s0) * input_strides.s1;
  const bool is_whole =
      SHARED_INPUT ? are_whole_quads(input, input_strides, steps.s1, channels)
                   : group_filters == 1 && are_whole_quads(input, input_strides,
                                                           channels * input_strides.s1, filters);

  uint column = 0;
  for (uint2 tap = 0; tap.s0 < taps.s0; ++tap.s0) {
    for (tap.s1 = 0; tap.s1 < taps.s1; ++tap.s1) {
      for (uint channel = 0; channel < channels; channel += SHARED_INPUT ? 4 : 1) {
        const uint4 reach = reach_of(tap, first_channels.s0 + channel, dilation, input_strides);
        InputQuad patches[ROWS];
        GATHER(patches, corners, ROWS, reach, is_whole, steps,
               SHARED_INPUT ? channels - channel : filters - 4 * filter_quad);
        float4 row[4];
#pragma unroll
        for (uint i = 0; i < (SHARED_INPUT ? 4 : 1); ++i)
          row[i] = DECODE_WEIGHTS(weights[column++ * quads + filter_quad]);
#pragma unroll
        for (uint i = 0; i < ROWS; ++i) {
          const float4 patch = DECODE(patches[i]);
          sums[i] = SHARED_INPUT ? add_products(sums[i], patch, row) : sums[i] + patch * row[0];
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
