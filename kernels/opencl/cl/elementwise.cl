// One work-item makes up to four neighbours along the innermost axis.

float4 apply(uint op, float4 a, float4 b) {
  switch (op) {
    case ADD:
      return a + b;
    case SUBTRACT:
      return a - b;
    case MULTIPLY:
      return a * b;
    case DIVIDE:
      return a / b;
    case MINIMUM:
      return smaller(a, b);
    case MAXIMUM:
      return larger(a, b);
    case PRELU:
      return a < 0.0f ? a * b : a;
    case ABSOLUTE:
      return fabs(a);
    case SQUARE_ROOT:
      return sqrt(a);
    case EXPONENTIAL:
      return exp(a);
    case ERROR_FUNCTION:
      return erf(a);
    case TANH:
      return tanh(a);
    case SOFTPLUS:
      return larger(a, 0.0f) + log1p(exp(-fabs(a)));
    case LOGARITHM:
      return log(a);
    default:
      return a;
  }
}

// An axis is (stride of a, of b, of the output, extent), and the innermost comes first. Negative
// strides wrap around. `at` has the offsets of the three first elements.
kernel void map_elements(BUFFER(a), BUFFER(b), BUFFER(output), uint items, uint4 at, uint4 inner,
                         uint4 axis1, uint4 axis2, uint4 axis3, uint4 axis4, uint4 axis5,
                         Coding a_coding, Coding b_coding, Coding output_coding, uint op,
                         uint is_binary, ACTIVATION) {
  OPEN(const uchar, a);
  OPEN(const uchar, b);
  OPEN(uchar, output);
  if (get_global_id(0) >= items) return;

  const uint quads = (inner.s3 + 3) / 4;
  const uint first = (uint)get_global_id(0) % quads * 4;
  uint rest = (uint)get_global_id(0) / quads;
  at += first * inner;
  const uint4 axes[] = {axis1, axis2, axis3, axis4, axis5};
#pragma unroll
  for (uint i = 0; i < 5; ++i) {
    if (rest == 0) break;  // A test of the extent here makes PoCL 6 abort.
    at += rest % axes[i].s3 * axes[i];
    rest /= axes[i].s3;
  }

  const uint count = inner.s3 - first;
  const float4 left = read4(a, at.s0, inner.s0, count, a_coding);
  const float4 right = is_binary ? read4(b, at.s1, inner.s1, count, b_coding) : left;
  write4(output, at.s2, inner.s2, count, output_coding,
         encode(ACTIVATE(apply(op, left, right)), output_coding));
}
