// Each H x W plane is cut into chunks. measure_planes finds the moments of every chunk, and
// normalize_planes merges a plane's moments and rewrites the chunk. A work-group takes one chunk of
// several planes, with a team of work-items on each plane.
//
// Values are taken relative to their plane's first, the pivot, and no sum of squares is ever
// subtracted from another, so a large mean costs no digits.
//
// HALF_STATISTICS rounds every merged mean and deviation to F16.

// (count, mean - pivot, variance, pivot)
typedef float4 Moments;

// The parameters that both kernels take. `team` is (size, distance between members in the group).
#define GEOMETRY                                                                   \
  uint planes, uint channels, uint area, uint chunks, uint chunk_size, uint2 team, \
      uint4 input_strides
#define LOCATE() locate(planes, channels, area, chunks, chunk_size, team)

typedef struct {
  uint plane;
  uint image;
  uint channel;
  uint chunk;
  uint member;
  bool active;  // False past the last plane, where a work-item only attends the barriers.
  uint begin;   // The pixels from here to `end`, in steps of the team's size, are this item's.
  uint end;
} Place;

Place locate(uint planes, uint channels, uint area, uint chunks, uint chunk_size, uint2 team) {
  const uint item = get_local_id(0);
  const uint group = get_group_id(0);
  const uint teams = (uint)get_local_size(0) / team.s0;
  Place place;
  place.plane = group / chunks * teams + (team.s1 == 1 ? item / team.s0 : item % teams);
  place.image = place.plane / channels;
  place.channel = place.plane % channels;
  place.chunk = group % chunks;
  place.member = item / team.s1 % team.s0;
  place.active = place.plane < planes;
  place.begin = place.chunk * chunk_size + place.member;
  place.end = min(area, (place.chunk + 1) * chunk_size);
  return place;
}

// A work-item takes its pixels four at a time, to keep more loads in flight.
uint4 four_from(uint pixel, uint2 team) { return pixel + (uint4)(0, 1, 2, 3) * team.s0; }

// The first of `pixels` is before `end`. Those that are not give `filler`.
float4 gather(global const ELEMENT* plane, uint4 pixels, uint end, uint stride, float filler) {
  const uint4 at = pixels * stride;
  return (float4)(load(plane, at.s0), pixels.s1 < end ? load(plane, at.s1) : filler,
                  pixels.s2 < end ? load(plane, at.s2) : filler,
                  pixels.s3 < end ? load(plane, at.s3) : filler);
}

float sum(float4 x) { return (x.s0 + x.s1) + (x.s2 + x.s3); }

float round_to_half(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return vload_half(0, (const half*)&bits);
}

// Chan, Golub and LeVeque's update. Either side may be empty. The pivot is `a`'s.
Moments merge(Moments a, Moments b) {
  const float count = a.s0 + b.s0;
  // A device's n / n need not be exactly 1.
  const float share = a.s0 == 0 ? 1 : b.s0 / count;
  const float gap = b.s1 - a.s1;
  const float variance = a.s2 + share * (b.s2 - a.s2 + (1 - share) * gap * gap);
  return (Moments)(count, a.s1 + share * gap, variance, a.s3);
}

Moments keep(Moments moments) {
#ifdef HALF_STATISTICS
  // Half a difference of two F16 values cannot overflow, nor can their deviation.
  const float deviation = round_to_half(sqrt(moments.s2));
  moments.s1 = 2 * round_to_half(moments.s1 / 2);
  moments.s2 = deviation * deviation;
#endif
  return moments;
}

// Gives each member the moments of its whole team.
Moments merge_team(Moments own, uint member, uint2 team, local Moments* exchange) {
  const uint item = get_local_id(0);
  exchange[item] = keep(own);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint step = team.s0 / 2; step > 0; step /= 2) {
    if (member < step) {
      exchange[item] = keep(merge(exchange[item], exchange[item + step * team.s1]));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return exchange[item - member * team.s1];
}

kernel void measure_planes(BUFFER(input), BUFFER(partial), GEOMETRY, local Moments* exchange) {
  OPEN(const ELEMENT, input);
  OPEN(Moments, partial);
  const Place place = LOCATE();

  Moments moments = 0.0f;
  if (place.active) {
    input += place.image * input_strides.s0 + place.channel * input_strides.s1;
    const float pivot = load(input, 0);
    moments.s3 = pivot;
    for (uint pixel = place.begin; pixel < place.end; pixel += 4 * team.s0) {
      const uint4 pixels = four_from(pixel, team);
      const float4 x = gather(input, pixels, place.end, input_strides.s3, pivot) - pivot;
      const float4 inside = select((float4)0.0f, (float4)1.0f, pixels < place.end);
      const float count = sum(inside);
      const float mean = sum(x) / count;
      const float4 centred = (x - mean) * inside;
      moments = merge(moments, (Moments)(count, mean, sum(centred * centred) / count, pivot));
    }
  }
  moments = merge_team(moments, place.member, team, exchange);
  if (place.active && place.member == 0) partial[place.plane * chunks + place.chunk] = moments;
}

// `scalars` is (gamma, beta), unless per_channel.
kernel void normalize_planes(BUFFER(input), BUFFER(partial), BUFFER(output), BUFFER(gamma),
                             BUFFER(beta), GEOMETRY, local Moments* exchange, uint4 output_strides,
                             uint per_channel, float2 scalars, float epsilon, ACTIVATION) {
  OPEN(const ELEMENT, input);
  OPEN(const Moments, partial);
  OPEN(ELEMENT, output);
  OPEN(const float, gamma);
  OPEN(const float, beta);
  const Place place = LOCATE();

  Moments moments = 0.0f;
  for (uint chunk = place.member; place.active && chunk < chunks; chunk += team.s0) {
    moments = merge(partial[place.plane * chunks + chunk], moments);
  }
  moments = merge_team(moments, place.member, team, exchange);
  if (!place.active) return;

  if (per_channel) scalars = (float2)(gamma[place.channel], beta[place.channel]);
  const float scale = scalars.s0 * rsqrt(moments.s2 + epsilon);
  input += place.image * input_strides.s0 + place.channel * input_strides.s1;
  output += place.image * output_strides.s0 + place.channel * output_strides.s1;
  for (uint pixel = place.begin; pixel < place.end; pixel += 4 * team.s0) {
    const uint4 pixels = four_from(pixel, team);
    const float4 x = gather(input, pixels, place.end, input_strides.s3, 0);
    const float4 y = ACTIVATE((x - moments.s3 - moments.s1) * scale + scalars.s1);
    const uint4 at = pixels * output_strides.s3;
    store(output, at.s0, y.s0);
    if (pixels.s1 < place.end) store(output, at.s1, y.s1);
    if (pixels.s2 < place.end) store(output, at.s2, y.s2);
    if (pixels.s3 < place.end) store(output, at.s3, y.s3);
  }
}
