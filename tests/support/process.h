#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "tests/support/test_data.h"

namespace spotter::test {

using Strings = std::vector<std::string>;

// A running program, with its output kept in files. It does not outlive the test.
class Process {
 public:
  // `environment` holds NAME=VALUE. No other SPOTTER_ variable is passed on.
  Process(const std::string& program, Strings arguments, Strings environment = {});
  ~Process();

  pid_t pid() const { return pid_; }
  void Signal(int signal) const;
  bool HasEnded();
  // The exit code, or 128 plus the signal that killed it.
  int Wait();

  std::string out() const { return ReadBytes(folder_.path() / "out"); }
  std::string err() const { return ReadBytes(folder_.path() / "err"); }

 private:
  TemporaryFolder folder_;
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

}  // namespace spotter::test
