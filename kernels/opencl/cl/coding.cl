// For kernels whose operands each have a type of their own. All work-items take the same branches.

// (AS_FLOATS, AS_HALVES or AS_CODES; scale; zero; unused)
typedef float4 Coding;

bool is_quad_aligned(global const uchar* data, uint at, Coding coding) {
  const uint size = coding.s0 == AS_FLOATS ? 4 : coding.s0 == AS_HALVES ? 2 : 1;
  return ((uint)(size_t)data + at * size) % (4 * size) == 0;
}

float read1(global const uchar* data, uint at, Coding coding) {
  if (coding.s0 == AS_FLOATS) return ((global const float*)data)[at];
  if (coding.s0 == AS_HALVES) return vload_half(at, (global const half*)data);
  return (data[at] - coding.s2) * coding.s1;
}

// Up to four values, `stride` apart, and then zeros. `count` is 1 or more.
float4 read4(global const uchar* data, uint at, uint stride, uint count, Coding coding) {
  if (count >= 4 && stride == 1 && is_quad_aligned(data, at, coding)) {
    if (coding.s0 == AS_FLOATS) return *(global const float4*)((global const float*)data + at);
    if (coding.s0 == AS_HALVES) return vloada_half4(0, (global const half*)data + at);
    return (convert_float4(*(global const uchar4*)(data + at)) - coding.s2) * coding.s1;
  }
  return (float4)(read1(data, at, coding), count > 1 ? read1(data, at + stride, coding) : 0,
                  count > 2 ? read1(data, at + 2 * stride, coding) : 0,
                  count > 3 ? read1(data, at + 3 * stride, coding) : 0);
}

// What write4 takes: for AS_CODES, whole numbers from 0 to 255.
float4 encode(float4 values, Coding coding) {
  if (coding.s0 != AS_CODES) return values;
  return fmin(fmax(rint(values / coding.s1) + coding.s2, 0.0f), 255.0f);
}

void write1(global uchar* data, uint at, Coding coding, float encoded) {
  if (coding.s0 == AS_FLOATS) ((global float*)data)[at] = encoded;
  if (coding.s0 == AS_HALVES) vstore_half_rte(encoded, at, (global half*)data);
  if (coding.s0 == AS_CODES) data[at] = (uchar)encoded;
}

void write4(global uchar* data, uint at, uint stride, uint count, Coding coding, float4 encoded) {
  if (count >= 4 && stride == 1 && is_quad_aligned(data, at, coding)) {
    if (coding.s0 == AS_FLOATS) *(global float4*)((global float*)data + at) = encoded;
    if (coding.s0 == AS_HALVES) vstorea_half4_rte(encoded, 0, (global half*)data + at);
    if (coding.s0 == AS_CODES) *(global uchar4*)(data + at) = convert_uchar4(encoded);
    return;
  }
  write1(data, at, coding, encoded.s0);
  if (count > 1) write1(data, at + stride, coding, encoded.s1);
  if (count > 2) write1(data, at + 2 * stride, coding, encoded.s2);
  if (count > 3) write1(data, at + 3 * stride, coding, encoded.s3);
}

// Unlike fmax() and fmin(), these let NaN win.
float4 larger(float4 a, float4 b) { return (isnan(b) | (b > a)) ? b : a; }
float4 smaller(float4 a, float4 b) { return (isnan(b) | (b < a)) ? b : a; }
