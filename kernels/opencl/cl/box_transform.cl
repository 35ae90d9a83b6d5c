// One work-item moves one box by the deltas of one class. Each lane makes one of (x1, y1, x2, y2).

#ifdef QASYMM16
#define DELTA uchar
#define LOAD_DELTAS(data, at) convert_float4(vload4(0, (data) + (at)))
#else
#define DELTA ELEMENT
#define LOAD_DELTAS load4
#endif

float4 limit4(float4 x, float4 low, float4 high) {
  return (float4)(limit(x.s0, low.s0, high.s0), limit(x.s1, low.s1, high.s1),
                  limit(x.s2, low.s2, high.s2), limit(x.s3, low.s3, high.s3));
}

// A delta is (stored - delta_zero) * delta_scale, with its weight folded into the scale. So are
// the image's scale and the size of a code into box_scale and output_scale.
kernel void transform_boxes(BUFFER(boxes), BUFFER(deltas), BUFFER(output), uint count, uint classes,
                            float box_scale, float delta_zero, float4 delta_scale,
                            float max_log_growth, float4 correction, float4 last,
                            float output_scale) {
  OPEN(const ELEMENT, boxes);
  OPEN(const DELTA, deltas);
  OPEN(ELEMENT, output);
  const uint index = get_global_id(0);
  if (index >= count) return;

  const float4 box = load4(boxes, index / classes * 4) * box_scale;
  const float4 delta = (LOAD_DELTAS(deltas, index * 4) - delta_zero) * delta_scale;
  const float4 size = box.s2323 - box.s0101 + 1.0f;
  const float4 centre = delta.s0101 + 0.5f;
  const float4 growth = limit4(delta.s2323, -INFINITY, max_log_growth);
  const float4 reach = (float4)(-0.5f, -0.5f, 0.5f, 0.5f) * exp(growth);
  const float4 corners = limit4(box.s0101 + size * (centre + reach) - correction, 0.0f, last);
  store4(output, index * 4, corners * output_scale);
}
