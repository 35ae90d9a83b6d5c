#pragma once

#include "server/core/address.h"
#include "server/core/backend.h"
#include "server/http/route.h"

namespace spotter::server {

// /healthz, /readyz and /metrics, of a server that listens on `address`.
HttpRoutes MonitoringRoutes(const Backend& backend, const Address& address);

}  // namespace spotter::server
