#include "server/http/monitoring.h"

#include "server/http/browsers.h"

namespace spotter::server {

HttpRoutes MonitoringRoutes(const Backend& backend, const Address& address) {
  const auto health = [&backend](const HttpRequest&) {
    return backend.scheduler.HasStuckWorker() ? HttpReply{503, "a worker is stuck\n"}
                                              : HttpReply{.body = "ok\n"};
  };
  const auto readiness = [&backend](const HttpRequest&) {
    return backend.scheduler.closed() ? HttpReply{503, "stopping\n"} : HttpReply{.body = "ready\n"};
  };
  const auto metrics = [&backend](const HttpRequest&) {
    return HttpReply{.body = backend.metrics.Render(),
                     .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  };
  // Metrics name the cameras, and a browser's GET looks like any other.
  const bool on_loopback = address.ip.starts_with("127.") || address.ip == "::1";
  const auto check = [on_loopback](const HttpRequest& request) {
    if (!on_loopback || IsLocalName(request.host)) return absl::OkStatus();
    return absl::PermissionDeniedError(
        "a server on loopback shows its metrics only under its address or a local name");
  };
  return {{"/healthz", {.answer = health}},
          {"/readyz", {.answer = readiness}},
          {"/metrics", {.check = check, .answer = metrics}}};
}

}  // namespace spotter::server
