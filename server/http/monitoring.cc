#include "server/http/monitoring.h"

namespace spotter::server {

HttpRoutes MonitoringRoutes(const Backend& backend) {
  const auto health = [&backend] {
    return backend.scheduler.HasStuckWorker() ? HttpReply{503, "a worker is stuck\n"}
                                              : HttpReply{.body = "ok\n"};
  };
  const auto readiness = [&backend] {
    return backend.scheduler.closed() ? HttpReply{503, "stopping\n"} : HttpReply{.body = "ready\n"};
  };
  const auto metrics = [&backend] {
    return HttpReply{.body = backend.metrics.Render(),
                     .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  };
  return {{"/healthz", health}, {"/readyz", readiness}, {"/metrics", metrics}};
}

}  // namespace spotter::server
