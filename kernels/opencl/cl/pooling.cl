// One work-item makes four channels of one pixel. Pairs are (y, x). A `divisor` of 0 stands for the
// taps that are inside the input.
kernel void pool(BUFFER(input), BUFFER(output), uint items, uint channels, uint2 taps,
                 uint2 input_size, uint2 output_size, uint2 stride, uint2 padding,
                 uint4 input_strides, uint4 output_strides, Coding coding, uint is_maximum,
                 float divisor) {
  OPEN(const uchar, input);
  OPEN(uchar, output);
  if (get_global_id(0) >= items) return;

  const uint quads = (channels + 3) / 4;
  const uint channel = (uint)get_global_id(0) % quads * 4;
  const uint pixel = (uint)get_global_id(0) / quads;
  const uint picture = pixel / output_size.s1 / output_size.s0;
  const uint2 corner =
      (uint2)(pixel / output_size.s1 % output_size.s0, pixel % output_size.s1) * stride;
  const uint2 begin = max(corner, padding) - padding;
  const uint2 end = min(corner + taps - padding, input_size);

  float4 pooled = is_maximum ? -INFINITY : 0.0f;
  for (uint y = begin.s0; y < end.s0; ++y) {
    for (uint x = begin.s1; x < end.s1; ++x) {
      const uint at = picture * input_strides.s0 + y * input_strides.s2 + x * input_strides.s3;
      const float4 values = read4(input, at + channel, 1, channels - channel, coding);
      pooled = is_maximum ? larger(pooled, values) : pooled + values;
    }
  }
  if (!is_maximum) pooled /= divisor != 0 ? divisor : (end.s0 - begin.s0) * (end.s1 - begin.s1);
  write4(output, pixel * output_strides.s3 + channel, 1, channels - channel, coding, pooled);
}
