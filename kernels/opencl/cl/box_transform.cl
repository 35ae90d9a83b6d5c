// One work-item moves one box by the deltas of one class.

#ifdef QASYMM16
#define DELTA uchar
#define LOAD_DELTAS(data, at) convert_float4(vload4(0, (data) + (at)))
#else
#define DELTA ELEMENT
#define LOAD_DELTAS load4
#endif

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
  store4(output, index * 4, move_box(box, delta, max_log_growth, correction, last) * output_scale);
}
