// A team of work-items shares each line. Neighbouring work-items read neighbouring addresses.

float fold(uint op, float a, float b) {
  if (op == SUM || op == MEAN) return a + b;
  if (op == PRODUCT) return a * b;
  return isnan(b) || (op == MINIMUM ? b < a : b > a) ? b : a;
}

// Gives each member the result of its whole team. `team` is (size, distance between members).
float fold_team(uint op, float own, uint member, uint2 team, local float* exchange) {
  const uint item = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  exchange[item] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint step = team.s0 / 2; step > 0; step /= 2) {
    if (member < step) exchange[item] = fold(op, exchange[item], exchange[item + step * team.s1]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return exchange[item - member * team.s1];
}

// OP is one of the above, or SOFTMAX.
kernel void fold_lines(BUFFER(input), BUFFER(output), uint lines, uint length, uint inner,
                       uint2 team, float neutral, local float* exchange) {
  OPEN(const float, input);
  OPEN(float, output);
  const uint item = get_local_id(0);
  const uint teams = (uint)get_local_size(0) / team.s0;
  const uint line = (uint)get_group_id(0) * teams + (team.s1 == 1 ? item / team.s0 : item % teams);
  const uint member = item / team.s1 % team.s0;
  // Past the last line, a work-item only attends the barriers.
  const uint end = line < lines ? length : 0;
  const uint first = line / inner * length * inner + line % inner;

  float total = neutral;
  for (uint i = member; i < end; i += team.s0) total = fold(OP, total, input[first + i * inner]);
  total = fold_team(OP, total, member, team, exchange);
#if OP == SOFTMAX
  float sum = 0;
  for (uint i = member; i < end; i += team.s0) sum += exp(input[first + i] - total);
  sum = fold_team(SUM, sum, member, team, exchange);
  for (uint i = member; i < end; i += team.s0)
    output[first + i] = exp(input[first + i] - total) / sum;
#else
  if (line < lines && member == 0) output[line] = OP == MEAN ? total / length : total;
#endif
}
