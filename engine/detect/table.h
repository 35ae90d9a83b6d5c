#pragma once

// However a head lays its outputs out, each is read as a table with one row for each box.

#include <cstdint>
#include <span>

#include "kernels/tensor.h"

namespace spotter {

// One of a network's outputs, row-major.
struct Output {
  Shape shape;
  const float* values;
};

struct Row {
  float operator[](int64_t column) const { return first[column * step]; }

  const float* first = nullptr;
  int64_t step = 0;
  int64_t size = 0;
};

struct Table {
  Row operator[](int64_t row) const { return {first + row * row_step, column_step, columns}; }

  const float* first;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;
};

// Where a table is among the outputs. Its rows vary with the canvas, or with what is found.
struct Field {
  static Field Whole(size_t output, int64_t columns, bool transposed = false) {
    return {output, columns, transposed, 0, columns};
  }

  Field Columns(int64_t first, int64_t count) const {
    return {output, all_columns, transposed, first_column + first, count};
  }
  Field ColumnsFrom(int64_t first) const { return Columns(first, columns - first); }

  // Where the table lies in an output of that shape.
  struct Place {
    int64_t first;
    int64_t rows;
    int64_t row_step;
    int64_t column_step;
  };
  Place PlaceIn(const Shape& shape) const {
    const int64_t rows = ElementCount(shape) / all_columns;
    const int64_t column_step = transposed ? rows : 1;
    return {rows == 0 ? 0 : first_column * column_step, rows, transposed ? 1 : all_columns,
            column_step};
  }

  Table In(std::span<const Output> outputs) const {
    const auto [first, rows, row_step, column_step] = PlaceIn(outputs[output].shape);
    return {outputs[output].values + first, rows, columns, row_step, column_step};
  }

  size_t output;
  int64_t all_columns;
  bool transposed;  // Each column's values lie together.
  int64_t first_column;
  int64_t columns;
};

// Whether every value passes the test.
template <typename Test>
bool AllOf(const Table& table, Test test) {
  for (int64_t row = 0; row < table.rows; ++row) {
    for (int64_t column = 0; column < table.columns; ++column) {
      if (!test(table[row][column])) return false;
    }
  }
  return true;
}

inline bool IsFraction(float value) { return value >= 0 && value <= 1; }

}  // namespace spotter
