// One work-item makes four neighbours along the inner axis.

typedef struct {
  uint offset;
  float weight;
} Tap;

// Output i has the taps from starts[i] to starts[i + 1].
kernel void blend(BUFFER(input), BUFFER(output), BUFFER(starts), BUFFER(taps), uint items,
                  uint length, uint outputs, uint inner, float outside) {
  OPEN(const uchar, input);
  OPEN(uchar, output);
  OPEN(const uint, starts);
  OPEN(const Tap, taps);
  if (get_global_id(0) >= items) return;

  const uint quads = (inner + 3) / 4;
  const uint first = (uint)get_global_id(0) % quads * 4;
  const uint row = (uint)get_global_id(0) / quads;
  const uint from = row / outputs * length * inner + first;
  const uint begin = starts[row % outputs];
  const uint end = starts[row % outputs + 1];
  const Coding floats = (Coding)(AS_FLOATS, 1, 0, 0);
  float4 sums = begin == end ? outside : 0.0f;
  for (uint i = begin; i < end; ++i)
    sums += taps[i].weight * read4(input, from + taps[i].offset, 1, inner - first, floats);
  write4(output, row * inner + first, 1, inner - first, floats, sums);
}
