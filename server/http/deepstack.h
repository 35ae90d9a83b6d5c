#pragma once

#include "server/core/backend.h"
#include "server/http/route.h"

namespace spotter::server {

// DeepStack's API, with what CodeProject.AI adds to it: Frigate, Home Assistant and Blue Iris call
// these. Unless `enabled`, those that run or name a model refuse everyone.
HttpRoutes DeepStackRoutes(const Backend& backend, bool enabled);

}  // namespace spotter::server
