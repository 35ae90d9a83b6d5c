#include <array>

#include "kernels/cpu/upsample.h"

int main() {
  const auto picture = [](int width) {
    return spotter::TensorDesc{spotter::DataType::kF32, {1, 1, 1, width}, spotter::Layout::kNhwc};
  };
  const auto upsample = spotter::cpu::Upsample::Create({picture(2), picture(4), {1, 2}});
  spotter::cpu::Context context;
  const std::array<float, 2> input = {3, 5};
  std::array<float, 4> output = {};
  const bool ran = upsample.ok() && upsample->Run(context, input.data(), output.data()).ok();
  return ran && output == std::array<float, 4>{3, 3, 5, 5} ? 0 : 1;
}
