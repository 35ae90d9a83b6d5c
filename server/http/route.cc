#include "server/http/route.h"

#include <nlohmann/json.hpp>

#include "engine/detect/text.h"
#include "proto/limits.h"

namespace spotter::server {
namespace {

unsigned HttpStatusOf(const absl::Status& status) {
  using enum absl::StatusCode;
  switch (status.code()) {
    case kInvalidArgument:
    case kUnimplemented:  // A kind of picture.
    case kCancelled:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kDeadlineExceeded:
      return 408;
    case kResourceExhausted:
      return status == CheckRequestSize(SIZE_MAX) ? 413 : 503;
    case kUnavailable:
      return 503;
    default:
      return 500;
  }
}

}  // namespace

const HttpRoute* FindRoute(const HttpRoutes& routes, const std::string& path) {
  auto route = routes.find(path);
  if (route == routes.end() && !path.ends_with('/'))
    route = routes.find(path.substr(0, path.rfind('/') + 1) + '*');
  return route != routes.end() ? &route->second : nullptr;
}

HttpRoute FixedRoute(HttpReply reply) {
  return {.answer = [reply = std::move(reply)](const HttpRequest&) { return reply; }};
}

HttpReply ErrorReply(const absl::Status& status) {
  return ErrorReply(HttpStatusOf(status), status.message());
}

HttpReply ErrorReply(unsigned status, absl::string_view message) {
  const nlohmann::json body = {
      {"success", false}, {"error", Printable(message)}, {"code", status}, {"duration", 0}};
  return {status, body.dump(), "application/json"};
}

}  // namespace spotter::server
