#pragma once

#include "server/http/route.h"

namespace spotter::server {

// The page at /, which tries the models on a picture or a webcam.
HttpRoutes PageRoutes();

}  // namespace spotter::server
