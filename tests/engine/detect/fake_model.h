#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "engine/detect/detector.h"
#include "tests/support/status.h"

namespace spotter::test {

// The values of an output, all alike until they are set.
struct FakeOutput {
  FakeOutput(std::string output_name, Shape output_shape, float fill = 0)
      : name(std::move(output_name)),
        shape(std::move(output_shape)),
        values(ElementCount(shape), fill) {}

  // Along the last axis.
  FakeOutput& Row(int64_t row, const std::vector<float>& row_values);
  // Along the second axis.
  FakeOutput& Column(int64_t column, const std::vector<float>& column_values);
  // Ends the output in arithmetic that leaves its values as they are. That includes `op`, which is
  // Mul, Exp, TopK, Mod (of a TopK's ranks by 3), MatMul or GridSample.
  FakeOutput& Through(std::string op);

  std::string name;
  Shape shape;
  std::vector<float> values;
  std::string tail;
  float quantization_step = 0;
  float only_if_darker = 0;  // The output has one row if the whole canvas is, and else none.
  bool integers = false;
};

struct FakeInput {
  std::string name = "images";
  DataType type = DataType::kF32;
  Shape shape = {1, 3, 64, 64};  // -1 is free.
};

// Where fake models are loaded.
const DeviceChoice& TestedDevice();

// A network whose outputs are the same for any picture.
struct FakeModel {
  std::string File() const;
  // With the text of a description, if any.
  absl::StatusOr<std::unique_ptr<Detector>> Load(const std::string& description = "") const;

  std::vector<FakeOutput> outputs;
  std::map<std::string, std::string> metadata;
  std::vector<FakeInput> inputs = {{}};
};

// Rows in the order of a 64x64 canvas at strides 8, 16 and 32.
inline constexpr int64_t kCells = 64 + 16 + 4;
inline constexpr int64_t kChosenCell = 64 + 6;  // Column 2, row 1, stride 16.

// For each box on a grey picture 128 wide: its corners, score and class, then its landmarks.
std::vector<float> Found(const Detector& detector, int64_t height = 128,
                         const DetectOptions& options = {});

inline auto Are(const std::vector<float>& values) {
  return testing::Pointwise(testing::FloatNear(1e-3f), values);
}

}  // namespace spotter::test
