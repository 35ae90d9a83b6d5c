#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace spotter::cli {

using Rgb = std::array<uint8_t, 3>;

struct Bitmap {
  int width = 0;
  int height = 0;
  std::vector<Rgb> pixels = std::vector<Rgb>(static_cast<size_t>(width) * height);

  Rgb& at(int x, int y) { return pixels[static_cast<size_t>(y) * width + x]; }
  const Rgb& at(int x, int y) const { return pixels[static_cast<size_t>(y) * width + x]; }
};

}  // namespace spotter::cli
