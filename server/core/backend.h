#pragma once

#include "server/core/api.h"
#include "server/core/gate.h"
#include "server/core/metrics.h"
#include "server/core/model_store.h"
#include "server/core/scheduler.h"

namespace spotter::server {

// What stands behind every protocol.
struct Backend {
  Backend(const ModelStore& models, const Limits& limits, const std::string& token = "")
      : gate(token), scheduler(limits), metrics(scheduler, models), api(models, metrics) {}

  const Gate gate;
  Scheduler scheduler;
  Metrics metrics;
  Api api;
};

}  // namespace spotter::server
