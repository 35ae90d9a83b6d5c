#include "clients/cli/commands/progress_bar.h"

#include <unistd.h>

#include <cmath>
#include <iostream>

#include <absl/strings/str_format.h>

namespace spotter::cli {
namespace {

constexpr size_t kBarWidth = 30;
constexpr std::chrono::milliseconds kRedrawPeriod(100);
constexpr char kWipeLine[] = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(size_t total) : total_(total), visible_(isatty(STDERR_FILENO) == 1) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::cerr << kWipeLine;
}

void ProgressBar::Advance() {
  ++done_;
  const Clock::time_point now = Clock::now();
  if (!visible_ || now - drawn_ < kRedrawPeriod) return;
  drawn_ = now;
  std::cerr << kWipeLine + ProgressLine(done_, total_, now - start_);
}

std::string ProgressLine(size_t done, size_t total, std::chrono::duration<double> elapsed) {
  const size_t filled = kBarWidth * done / total;
  const double rate = done / elapsed.count();
  const int64_t seconds_left = std::llround((total - done) / rate);
  return absl::StrFormat("[%s%s] %d/%d, %.1f/s, %d:%02d left", std::string(filled, '#'),
                         std::string(kBarWidth - filled, '.'), done, total, rate, seconds_left / 60,
                         seconds_left % 60);
}

}  // namespace spotter::cli
