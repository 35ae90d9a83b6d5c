// The bounding-box transform of one box. Each lane makes one of (x1, y1, x2, y2).
float4 move_box(float4 box, float4 delta, float max_log_growth, float4 correction, float4 last) {
  const float4 size = box.s2323 - box.s0101 + 1.0f;
  const float4 centre = delta.s0101 + 0.5f;
  const float4 growth = limit(delta.s2323, -INFINITY, max_log_growth);
  const float4 reach = (float4)(-0.5f, -0.5f, 0.5f, 0.5f) * exp(growth);
  return limit(box.s0101 + size * (centre + reach) - correction, 0.0f, last);
}
