#pragma once

#include <chrono>
#include <mutex>
#include <string>

namespace spotter::cli {

// One line on standard error, redrawn in place and wiped at the end. It is written only to a
// terminal. Any thread may use it.
class StatusLine {
 public:
  StatusLine();
  ~StatusLine();
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;

  // Ignored if the last was a moment ago.
  void Show(const std::string& text);
  // Meanwhile all output must go through these, which keep it above the line.
  void Print(const std::string& results);
  void PrintError(const std::string& message);

 private:
  void Wipe() const;
  void Draw() const;

  const bool visible_;
  std::mutex mutex_;
  std::string text_;
  std::chrono::steady_clock::time_point shown_;
};

// Such as "[#####.....] 150/300, 25.0/s, 0:06 left". `done` is from 1 to `total`.
std::string ProgressLine(size_t done, size_t total, std::chrono::duration<double> elapsed);

}  // namespace spotter::cli
