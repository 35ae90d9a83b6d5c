#pragma once

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

#include <absl/functional/function_ref.h>

namespace spotter::test {

// Only a broken server makes a test wait this long.
inline constexpr std::chrono::seconds kForever{120};

// Ends the test unless `condition` comes true.
inline void Await(const char* what, absl::FunctionRef<bool()> condition) {
  const auto deadline = std::chrono::steady_clock::now() + kForever;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(std::string("gave up waiting for ") + what);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace spotter::test
