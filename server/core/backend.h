#pragma once

#include "server/core/api.h"
#include "server/core/metrics.h"
#include "server/core/registry.h"
#include "server/core/scheduler.h"

namespace spotter::server {

// What stands behind every protocol.
struct Backend {
  Backend(const Registry& registry, int threads, int max_queue)
      : scheduler(threads, max_queue), metrics(scheduler), api(registry, metrics) {}

  Scheduler scheduler;
  Metrics metrics;
  Api api;
};

}  // namespace spotter::server
