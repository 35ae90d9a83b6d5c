// One work-item makes four columns of one row. Batches have two axes, and `a_strides` and
// `b_strides` are (outer batch, inner batch, row, unused).
kernel void multiply_matrices(BUFFER(a), BUFFER(b), BUFFER(output), uint items, uint inner_batches,
                              uint rows, uint columns, uint depth, uint4 a_strides,
                              uint4 b_strides) {
  OPEN(const uchar, a);
  OPEN(const uchar, b);
  OPEN(uchar, output);
  if (get_global_id(0) >= items) return;

  // Neighbouring work-items share their columns, which are four fifths of what they read.
  const uint quads = (columns + 3) / 4;
  const uint row = (uint)get_global_id(0) % rows;
  const uint column = (uint)get_global_id(0) / rows % quads * 4;
  const uint batch = (uint)get_global_id(0) / rows / quads;
  const uint2 index = (uint2)(batch / inner_batches, batch % inner_batches);
  const uint left = index.s0 * a_strides.s0 + index.s1 * a_strides.s1 + row * a_strides.s2;
  const uint4 right = index.s0 * b_strides.s0 + index.s1 * b_strides.s1 +
                      min(column + (uint4)(0, 1, 2, 3), (uint4)(columns - 1)) * b_strides.s2;

  const Coding floats = (Coding)(AS_FLOATS, 1, 0, 0);
  float4 sums = 0.0f;
  for (uint i = 0; i < depth; i += 4) {
    const float4 values = read4(a, left + i, 1, depth - i, floats);
    sums += (float4)(dot(values, read4(b, right.s0 + i, 1, depth - i, floats)),
                     dot(values, read4(b, right.s1 + i, 1, depth - i, floats)),
                     dot(values, read4(b, right.s2 + i, 1, depth - i, floats)),
                     dot(values, read4(b, right.s3 + i, 1, depth - i, floats)));
  }
  write4(output, (batch * rows + row) * columns + column, 1, columns - column, floats, sums);
}
