#pragma once

#include "server/core/backend.h"
#include "server/http/server.h"

namespace spotter::server {

// /healthz, /readyz and /metrics.
HttpRoutes MonitoringRoutes(const Backend& backend);

}  // namespace spotter::server
