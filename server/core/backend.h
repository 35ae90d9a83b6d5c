#pragma once

#include "server/core/api.h"
#include "server/core/gate.h"
#include "server/core/metrics.h"
#include "server/core/model_store.h"
#include "server/core/reception.h"
#include "server/core/scheduler.h"

namespace spotter::server {

// What stands behind every protocol.
struct Backend {
  Backend(const ModelStore& models, const Limits& limits, const std::string& token = "",
          const Patience& patience = {})
      : gate(token),
        scheduler(limits),
        metrics(scheduler, models),
        reception(scheduler, metrics, patience),
        api(models, metrics) {}

  const Gate gate;
  Scheduler scheduler;
  Metrics metrics;
  Reception reception;
  Api api;
};

}  // namespace spotter::server
