// One work-item makes one pixel of the canvas, from a StagedPicture.

typedef struct {
  float4 colours[3];  // For each channel of the canvas: the weights of the planes, and a bias.
  float4 mean;
  float4 scale;
  float4 pad;
  uint2 corner;  // Of the picture, as (y, x).
  uint2 extent;
} Header;

// The two samples of a row or column, as offsets that add up, and the weight of the second.
typedef struct {
  uint first;
  uint second;
  float weight;
} Taps;

float interpolate(global const uchar* bytes, Taps row, Taps column) {
  const float2 left = (float2)(bytes[row.first + column.first], bytes[row.second + column.first]);
  const float2 right =
      (float2)(bytes[row.first + column.second], bytes[row.second + column.second]);
  const float2 rows = left + (right - left) * column.weight;
  return round(rows.s0 + (rows.s1 - rows.s0) * row.weight);
}

kernel void letterbox(BUFFER(staged), BUFFER(canvas), uint2 size, Coding coding) {
  OPEN(const uchar, staged);
  OPEN(uchar, canvas);
  const uint pixel = get_global_id(0);
  if (pixel >= size.s0 * size.s1) return;

  global const Header* header = (global const Header*)staged;
  const uint2 extent = header->extent;
  const uint2 at = (uint2)(pixel / size.s1, pixel % size.s1) - header->corner;
  float4 levels = header->pad;
  if (at.s0 < extent.s0 && at.s1 < extent.s1) {
    float samples[3];
    for (uint plane = 0; plane < 3; ++plane) {
      global const Taps* taps = (global const Taps*)(header + 1) + plane * (extent.s0 + extent.s1);
      samples[plane] = interpolate(staged, taps[at.s0], taps[extent.s0 + at.s1]);
    }
    const float4 planes = (float4)(samples[0], samples[1], samples[2], 1);
    levels = (float4)(dot(header->colours[0], planes), dot(header->colours[1], planes),
                      dot(header->colours[2], planes), 0);
    levels = clamp(round(levels), 0.0f, 255.0f);
  }
  write4(canvas, 3 * pixel, 1, 3, coding, encode((levels - header->mean) * header->scale, coding));
}
