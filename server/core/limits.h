#pragma once

namespace spotter::server {

// How much work the server takes on.
struct Limits {
  int threads = 1;
  // Workers beyond the threads. They keep a device fed, and compute only in others' pauses.
  int frames_on_device = 0;
  int max_queue = 16;
  int max_streams = 256;
  // For requests that are arriving, waiting or running.
  int max_buffered_mib = 400;
  // A worker that makes no progress for this long fails the liveness probe.
  int stuck_after_ms = 60'000;
  // Connections and streams are renewed at about this age, so that they find new replicas. 0 is
  // never.
  int max_connection_age_s = 300;
};

}  // namespace spotter::server
