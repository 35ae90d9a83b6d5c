#include "clients/cli/commands/status_line.h"

#include <unistd.h>

#include <cmath>
#include <iostream>

#include <absl/strings/str_format.h>

#include "clients/cli/commands/report.h"

namespace spotter::cli {
namespace {

constexpr size_t kBarWidth = 30;
constexpr std::chrono::milliseconds kRedrawPeriod(100);

}  // namespace

StatusLine::StatusLine() : visible_(isatty(STDERR_FILENO) == 1) {}

StatusLine::~StatusLine() { Wipe(); }

void StatusLine::Show(const std::string& text) {
  if (!visible_) return;
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ < kRedrawPeriod) return;
  shown_ = now;
  text_ = Printable(text);
  Draw();
}

void StatusLine::Print(const std::string& results) {
  const std::scoped_lock lock(mutex_);
  Wipe();
  std::cout << results << std::flush;
  Draw();
}

void StatusLine::PrintError(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  Wipe();
  cli::PrintError(message);
  Draw();
}

void StatusLine::Wipe() const {
  if (!text_.empty()) std::cerr << "\r\x1b[K";
}

// With wrapping off, since only one row can be wiped.
void StatusLine::Draw() const {
  if (!text_.empty()) std::cerr << "\r\x1b[K\x1b[?7l" + text_ + "\x1b[?7h";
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
