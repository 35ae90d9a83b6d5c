// Convolution as the product of a [pixels, depth] matrix of patches, which is gathered on the fly,
// and the [depth, filters] matrix of a Filter. Every work-item keeps the sums of ROWS pixels for
// four neighbouring filters: a quad.
//
// INPUT is the input's AS_ type, and the weights are halves if HALF_WEIGHTS is 1. This file is what
// the direct and the tiled kernel share.

// Pairs are (y, x), and strides are along N, C, H and W. `channels` are those of one group.
#define PARAMETERS                                                                             \
  BUFFER(input), BUFFER(output), BUFFER(residual), BUFFER(weights), BUFFER(factors),           \
      BUFFER(table), uint pixels, uint filters, uint channels, uint group_filters, uint2 taps, \
      uint2 input_size, uint2 output_size, uint2 stride, uint2 dilation, uint2 padding,        \
      uint4 input_strides, uint4 output_strides, uint4 residual_strides, float input_zero,     \
      float2 gains, Coding output_coding, Coding residual_coding, uint residual_order,         \
      uint has_table, ACTIVATION

// Quads are fetched as they are stored, and decoded only when they are used. A conversion right
// after each load would wait for it, where now all of a step's loads are under way together.
#if INPUT == AS_FLOATS
typedef float Element;
typedef float4 InputQuad;
#define PACK(a, b, c, d) (float4)(a, b, c, d)
#define DECODE(quad) (quad)
#elif INPUT == AS_HALVES
typedef ushort Element;
typedef uint2 InputQuad;
#define PACK(a, b, c, d) as_uint2((ushort4)(a, b, c, d))
#define DECODE(quad) from_halves(quad)
#else
typedef uchar Element;
typedef uint InputQuad;
#define PACK(a, b, c, d) as_uint((uchar4)(a, b, c, d))
// The input's scale is applied to the sums, as gains.s0.
#define DECODE(quad) (convert_float4(as_uchar4(quad)) - input_zero)
#endif

#if HALF_WEIGHTS
typedef uint2 WeightQuad;
#define DECODE_WEIGHTS(quad) from_halves(quad)
#else
typedef float4 WeightQuad;
#define DECODE_WEIGHTS(quad) (quad)
#endif

float4 from_halves(uint2 bits) { return vloada_half4(0, (private const half*)&bits); }

// Whether quads of `count` values, `stride` apart, each take one aligned load.
bool are_whole_quads(global const Element* input, uint4 strides, uint stride, uint count) {
  return stride == 1 && (count | strides.s0 | strides.s2 | strides.s3) % 4 == 0 &&
         (uint)(size_t)input % sizeof(InputQuad) == 0;
}

// Fills `quads` with up to four values each, which lie `reach` and then `steps` past `corners`.
// Padding, and what lies past `count`, is zero.
#define GATHER(quads, corners, n, reach, is_whole, steps, count)                                \
  {                                                                                             \
    const Element zero = input_zero;                                                            \
    _Pragma("unroll") for (uint i = 0; i < n; ++i) quads[i] = PACK(zero, zero, zero, zero);     \
    if (is_whole) {                                                                             \
      _Pragma("unroll") for (uint i = 0; i < n; ++i) {                                          \
        const uint4 at = corners[i] + reach;                                                    \
        if ((count) > 0 && IS_INSIDE(at)) quads[i] = *(global const InputQuad*)(input + at.s2); \
      }                                                                                         \
    } else {                                                                                    \
      _Pragma("unroll") for (uint i = 0; i < n; ++i) {                                          \
        const uint4 at = corners[i] + reach;                                                    \
        if ((count) > 0 && IS_INSIDE(at)) quads[i] = gather(input, at.s2, steps, count, zero);  \
      }                                                                                         \
    }                                                                                           \
  }
InputQuad gather(global const Element* input, uint at, uint4 steps, uint count, Element zero) {
  return PACK(input[at], count > 1 ? input[at + steps.s1] : zero,
              count > 2 ? input[at + steps.s2] : zero, count > 3 ? input[at + steps.s3] : zero);
}

// (picture, y, x, 0) of a pixel that is counted over all pictures.
uint4 locate(uint pixel, uint2 size) {
  const uint row = pixel / size.s1;
  return (uint4)(row / size.s0, row % size.s0, pixel % size.s1, 0);
}

uint offset_of(uint4 place, uint channel, uint4 strides) {
  return place.s0 * strides.s0 + channel * strides.s1 + place.s1 * strides.s2 +
         place.s2 * strides.s3;
}

// (y, x, offset, 0) of the corner of a pixel's window. These are unsigned and wrap, so that one
// comparison finds the padding on both sides. Past the end, the last pixel is repeated.
#define CORNER_OF(pixel) \
  corner_of(locate(min(pixel, pixels - 1), output_size), stride, padding, input_strides)
uint4 corner_of(uint4 place, uint2 stride, uint2 padding, uint4 strides) {
  const uint y = place.s1 * stride.s0 - padding.s0;
  const uint x = place.s2 * stride.s1 - padding.s1;
  return (uint4)(y, x, offset_of((uint4)(place.s0, y, x, 0), 0, strides), 0);
}

// Likewise, from that corner to a channel of a tap.
uint4 reach_of(uint2 tap, uint channel, uint2 dilation, uint4 strides) {
  const uint y = tap.s0 * dilation.s0;
  const uint x = tap.s1 * dilation.s1;
  return (uint4)(y, x, offset_of((uint4)(0, y, x, 0), channel, strides), 0);
}

#define IS_INSIDE(at) ((at).s0 < input_size.s0 && (at).s1 < input_size.s1)

float4 add_products(float4 sums, float4 patch, const float4* weights) {
  return sums + patch.s0 * weights[0] + patch.s1 * weights[1] + patch.s2 * weights[2] +
         patch.s3 * weights[3];
}

// Turns a quad's sums into its outputs. `factors` holds each quad's scales, then its biases.
#define FINISH(sums, pixel, filter_quad)                                                           \
  finish(sums, locate(pixel, output_size), filter_quad, filters, output, residual, factors, table, \
         output_strides, residual_strides, gains, output_coding, residual_coding, residual_order,  \
         has_table, activation_kind, activation_constants)
void finish(float4 sums, uint4 place, uint filter_quad, uint filters, global uchar* output,
            global const uchar* residual, global const float4* factors, global const uchar* table,
            uint4 output_strides, uint4 residual_strides, float2 gains, Coding output_coding,
            Coding residual_coding, uint residual_order, uint has_table, ACTIVATION) {
  const uint count = filters - 4 * filter_quad;
  float4 values =
      sums * (factors[2 * filter_quad] * gains.s0) + factors[2 * filter_quad + 1] * gains.s1;
  float4 added = 0.0f;
  if (residual_order != NO_RESIDUAL) {
    added = read4(residual, offset_of(place, 4 * filter_quad, residual_strides),
                  residual_strides.s1, count, residual_coding);
  }
  if (residual_order == BEFORE_ACTIVATION) values += added;
  values = ACTIVATE(values);
  if (residual_order == AFTER_ACTIVATION) values += added;
  values = encode(values, output_coding);
  if (has_table) {
    const uint4 codes = convert_uint4(values);
    values = (float4)(table[codes.s0], table[codes.s1], table[codes.s2], table[codes.s3]);
  }
  write4(output, offset_of(place, 4 * filter_quad, output_strides), output_strides.s1, count,
         output_coding, values);
}

// Moves the sums up by one. A loop that takes the first each time need not be unrolled to keep them
// in registers, so that finish() is compiled once.
void rotate_sums(float4* sums) {
#pragma unroll
  for (uint i = 0; i + 1 < ROWS; ++i) sums[i] = sums[i + 1];
}

#define OPEN_OPERANDS              \
  OPEN(const Element, input);      \
  OPEN(uchar, output);             \
  OPEN(const uchar, residual);     \
  OPEN(const WeightQuad, weights); \
  OPEN(const float4, factors);     \
  OPEN(const uchar, table)
