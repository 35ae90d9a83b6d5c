#pragma once

#include <functional>
#include <map>
#include <string>

#include <absl/status/statusor.h>

#include "server/core/scheduler.h"

namespace spotter::server {

struct HttpRequest {
  std::string path;  // Without its query, and still percent-encoded.
  std::string query;
  // Headers, each empty if it is absent.
  std::string authorization;
  std::string content_type;
  std::string fetch_site;
  std::string host;
  std::string origin;
  std::string body;
};

struct HttpReply {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

// It has either `answer` or `compute`.
struct HttpRoute {
  bool posted = false;  // It takes POST, or else GET and HEAD.
  // If set, it may refuse a request by its headers.
  std::function<absl::Status(const HttpRequest&)> check;
  // For a small request. All routes share its thread, so it must not block.
  std::function<absl::StatusOr<HttpReply>(const HttpRequest&)> answer;
  // For a picture, which is admitted as a call is, and comes here on a worker.
  std::function<absl::StatusOr<HttpReply>(const HttpRequest&, const Scheduler::Turn&)> compute;
};

// By path. In one that ends with "/*", the star stands for any last part.
using HttpRoutes = std::map<std::string, HttpRoute>;

const HttpRoute* FindRoute(const HttpRoutes& routes, const std::string& path);

// A route that always gives the same reply.
HttpRoute FixedRoute(HttpReply reply);

// In DeepStack's form, whatever has failed: Frigate parses every reply as JSON.
HttpReply ErrorReply(const absl::Status& status);
HttpReply ErrorReply(unsigned status, absl::string_view message);

}  // namespace spotter::server
