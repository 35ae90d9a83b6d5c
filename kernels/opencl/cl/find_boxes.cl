// One work-item scores one row of a head. If that is high enough, it decodes the row's box and
// appends it to the frame's list.

typedef struct {
  uint count;
  uint overflowed;
  float min_score;
  uint unused;
} Header;

// A table's `shape` is (first element, row step, column step, columns).
#define CELL(table, column) \
  table[table##_shape.s0 + row * table##_shape.s1 + (column) * table##_shape.s2]

float sigmoid(float x) { return 1 / (1 + exp(-x)); }

// The mean of a softmax over the bins of one side.
float distance_of(global const float* boxes, uint4 boxes_shape, uint row, uint side) {
  const uint bins = boxes_shape.s3 / 4;
  float highest = CELL(boxes, side * bins);
  if (bins == 1) return highest;
  for (uint bin = 1; bin < bins; ++bin) highest = fmax(highest, CELL(boxes, side * bins + bin));
  float2 sums = 0.0f;
  for (uint bin = 0; bin < bins; ++bin)
    sums += exp(CELL(boxes, side * bins + bin) - highest) * (float2)(1, bin);
  return sums.s1 / sums.s0;
}

// As the corners have it: (x, y, x, y).
float4 twice(float2 pair) { return (float4)(pair.s0, pair.s1, pair.s0, pair.s1); }

float4 decode(uint form, float4 values, float4 origin, float4 size, float4 step, float2 gains,
              float max_log_growth, float4 canvas) {
  const float4 outwards = (float4)(-1, -1, 1, 1);
  if (form == CORNERS) return origin + values * step;
  if (form == DISTANCES) return origin + values * step * outwards;
  if (form == TRANSFORM) {
    const float4 anchor = origin + (size - 1.0f) * (float4)(0, 0, 1, 1);
    const float4 deltas = values * (float4)(gains.s0, gains.s0, gains.s1, gains.s1);
    return move_box(anchor, deltas, max_log_growth, 0.0f, canvas - 1.0f);
  }
  const bool is_bounded = form == BOUNDED || form == BOUNDED_LOGITS;
  if (is_bounded) values = form == BOUNDED ? 2.0f * values : 2.0f / (1.0f + exp(-values));
  float4 growth = values.s2323;
  if (is_bounded) growth *= growth;
  if (form == CENTRE_AND_LOG_SIZE) growth = exp(growth * gains.s1);
  return origin + values.s0101 * step + outwards * (growth * size / 2.0f);
}

// An anchor is (x, y, width, height, x unit, y unit). An entry of the list has `words` words: the
// head's branch, the row, the class, the score, the box, and (x, y, score) of each landmark.
kernel void find_boxes(BUFFER(classes), BUFFER(objectness), BUFFER(boxes), BUFFER(landmarks),
                       BUFFER(list), BUFFER(anchors), uint branch, uint rows, uint words,
                       uint4 classes_shape, uint4 objectness_shape, uint4 boxes_shape,
                       uint4 landmarks_shape, uint score_form, uint geometric_mean, uint box_form,
                       float2 gains, uint landmark_columns, float max_log_growth, float2 canvas) {
  OPEN(const float, classes);
  OPEN(const float, objectness);
  OPEN(const float, boxes);
  OPEN(const float, landmarks);
  OPEN(Header, list);
  OPEN(const float2, anchors);
  const uint row = get_global_id(0);
  if (row >= rows) return;

  float weight = objectness_shape.s3 != 0 ? CELL(objectness, 0) : 1;
  if (objectness_shape.s3 != 0 && score_form == LOGITS) weight = sigmoid(weight);
  if ((geometric_mean ? sqrt(weight) : weight) < list->min_score) return;

  uint best = 0;
  float score = CELL(classes, 0);
  for (uint column = 1; column < classes_shape.s3; ++column) {
    const float value = CELL(classes, column);
    if (!(value > score) && !isnan(value)) continue;
    best = column;
    score = value;
  }
  if (score_form == SOFTMAX_LOGITS) {
    float sum = 0;
    for (uint column = 0; column <= classes_shape.s3; ++column)
      sum += exp(CELL(classes, column) - score);
    score = 1 / sum;
  }
  score = (score_form == LOGITS ? sigmoid(score) : score) * weight;
  if (geometric_mean) score = sqrt(score);
  if (score < list->min_score) return;

  const float4 origin = twice(anchors[3 * row]);
  const float4 step = gains.s0 * twice(anchors[3 * row + 2]);
  float sides[4];
  for (uint side = 0; side < 4; ++side) {
    sides[side] =
        box_form == DISTANCES ? distance_of(boxes, boxes_shape, row, side) : CELL(boxes, side);
  }
  const float4 values = (float4)(sides[0], sides[1], sides[2], sides[3]);
  const float4 box = decode(box_form, values, origin, twice(anchors[3 * row + 1]), step, gains,
                            max_log_growth, twice(canvas));
  if (isnan(score) || any(isnan(values))) {
    atomic_inc(&list->overflowed);
    return;
  }

  global uint* entry = (global uint*)(list + 1) + atomic_inc(&list->count) * words;
  vstore4((uint4)(branch, row, best, as_uint(score)), 0, entry);
  vstore4(as_uint4(box), 1, entry);
  for (uint i = 0; i < landmarks_shape.s3 / landmark_columns; ++i) {
    const uint column = i * landmark_columns;
    global float* point = (global float*)entry + 8 + 3 * i;
    point[0] = origin.s0 + CELL(landmarks, column) * step.s0;
    point[1] = origin.s1 + CELL(landmarks, column + 1) * step.s1;
    point[2] = landmark_columns == 3 ? CELL(landmarks, column + 2) : 0;
  }
}
