// Comes before every other file. One of F32, F16, U8 and QASYMM16 may be defined, and names the
// type in memory. Arithmetic is always in float, so F16 needs no extension.

#if defined(F32)
#define ELEMENT float
#define NARROW(value) (value)
#define NARROW4(value) (value)
#elif defined(F16)
#define ELEMENT half
#elif defined(U8)
#define ELEMENT uchar
#define NARROW(value) convert_uchar_sat(round(value))
#define NARROW4(value) convert_uchar4_sat(round(value))
#elif defined(QASYMM16)
#define ELEMENT ushort
#define NARROW(value) convert_ushort_sat(round(value))
#define NARROW4(value) convert_ushort4_sat(round(value))
#endif

// `at` counts elements, also for four at a time.
#ifdef F16
float load(global const half* data, uint at) { return vload_half(at, data); }
float4 load4(global const half* data, uint at) { return vload_half4(0, data + at); }
void store(global half* data, uint at, float value) { vstore_half_rte(value, at, data); }
void store4(global half* data, uint at, float4 value) { vstore_half4_rte(value, 0, data + at); }
#elif defined(ELEMENT)
float load(global const ELEMENT* data, uint at) { return data[at]; }
float4 load4(global const ELEMENT* data, uint at) { return convert_float4(vload4(0, data + at)); }
void store(global ELEMENT* data, uint at, float value) { data[at] = NARROW(value); }
void store4(global ELEMENT* data, uint at, float4 value) { vstore4(NARROW4(value), 0, data + at); }
#endif

// A kernel's parameters for one Buffer, and the pointer that it makes of them. The grid's second
// axis counts the frames of a batch, and `place` is (offset, bytes from frame to frame).
#define BUFFER(name) global uchar *name##_allocation, ulong2 name##_place
#define OPEN(type, name) \
  global type* name =    \
      (global type*)(name##_allocation + name##_place.s0 + name##_place.s1 * get_global_id(1))

// A kernel's parameters for an Activation, and their use.
#define ACTIVATION uint activation_kind, float2 activation_constants
#define ACTIVATE(x) activate(activation_kind, activation_constants.s0, activation_constants.s1, x)

// Unlike clamp(), this passes NaN on.
float4 limit(float4 x, float4 low, float4 high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

// All work-items take the same branch, so one program serves every kind at little cost.
float4 activate(uint kind, float alpha, float beta, float4 x) {
  switch (kind) {
    case CLAMP:
      return limit(x, alpha, beta);
    case LEAKY_RELU:
      return x < 0.0f ? alpha * x : x;
    case SIGMOID:
    case SILU:
      return (kind == SILU ? x : (float4)1.0f) / (1.0f + exp(-x));
    case HARD_SIGMOID:
    case HARD_SWISH:
      return (kind == HARD_SWISH ? x : (float4)1.0f) * limit(alpha * x + beta, 0.0f, 1.0f);
    case MISH:
      return x * tanh(log1p(exp(x)));
    case GELU:
      return x * erfc(-x * M_SQRT1_2_F) / 2.0f;
    default:
      return x;
  }
}
