// Every layout arrives as NHWC pictures. One work-item makes LANES channels (1 or 4) of one column,
// in ROWS rows. It interpolates if LINEAR is 1, and otherwise copies.

#if LANES == 4
typedef float4 Lanes;
#define LOAD load4
#define STORE store4
#else
typedef float Lanes;
#define LOAD load
#define STORE store
#endif

// The two inputs of an output row or column, as offsets, and the weight of the second.
typedef struct {
  uint first;
  uint second;
  float weight;
} Taps;

Lanes blend(Lanes first, Lanes second, float weight) {
  return first * (1 - weight) + second * weight;
}

Lanes sample_row(global const ELEMENT* row, Taps column) {
  const Lanes first = LOAD(row, column.first);
  return LINEAR ? blend(first, LOAD(row, column.second), column.weight) : first;
}

// `taps` holds the rows, then the columns. `size` is the output's (height, width).
kernel void resize(BUFFER(input), BUFFER(output), BUFFER(taps), uint items, uint items_per_pixel,
                   uint2 size, uint4 input_strides, uint4 output_strides) {
  OPEN(const ELEMENT, input);
  OPEN(ELEMENT, output);
  OPEN(const Taps, taps);
  const uint item = get_global_id(0);
  if (item >= items) return;

  const uint bands = (size.s0 + ROWS - 1) / ROWS;
  const uint channel = item % items_per_pixel * LANES;
  const uint x = item / items_per_pixel % size.s1;
  const uint band = item / items_per_pixel / size.s1;
  const uint picture = band / bands;
  const uint top = band % bands * ROWS;
  input += picture * input_strides.s0 + channel;
  output += picture * output_strides.s0 + x * output_strides.s3 + channel;
  const Taps column = taps[size.s0 + x];

  // All loads come before the first store, which might alias them, so that they overlap in time.
  Lanes values[ROWS];
#pragma unroll
  for (uint i = 0; i < ROWS; ++i) {
    const Taps row = taps[min(top + i, size.s0 - 1)];
    const Lanes first = sample_row(input + row.first, column);
    values[i] = LINEAR ? blend(first, sample_row(input + row.second, column), row.weight) : first;
  }
#pragma unroll
  for (uint i = 0; i < ROWS; ++i) {
    if (top + i < size.s0) STORE(output, (top + i) * output_strides.s2, values[i]);
  }
}
