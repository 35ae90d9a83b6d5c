#pragma once

#include <chrono>
#include <cstddef>
#include <string>

namespace spotter::cli {

// One line on standard error, redrawn in place and wiped at the end. Nothing is written unless
// that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(size_t total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void Advance();

 private:
  using Clock = std::chrono::steady_clock;

  size_t total_;
  size_t done_ = 0;
  bool visible_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

// Such as "[#####.....] 150/300, 25.0/s, 0:06 left". `done` is from 1 to `total`.
std::string ProgressLine(size_t done, size_t total, std::chrono::duration<double> elapsed);

}  // namespace spotter::cli
