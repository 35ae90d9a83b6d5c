#pragma once

#include <chrono>

namespace spotter::server {

// How long a client may take to send its request, or to take its reply.
struct Patience {
  std::chrono::milliseconds usual = std::chrono::seconds(30);
  std::chrono::milliseconds when_full = std::chrono::seconds(1);
  std::chrono::milliseconds when_stopping = std::chrono::seconds(2);
};

}  // namespace spotter::server
