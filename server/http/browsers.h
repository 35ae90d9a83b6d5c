#pragma once

// A browser inside the firewall runs the pages of any site. Such a page may post a form to any
// address. And if its site then points its own name at that address, it may read the replies too.

#include <absl/status/status.h>

#include "server/http/route.h"

namespace spotter::server {

// Whether a Host header holds an address, or a name that no outside site can have.
bool IsLocalName(absl::string_view host);

// Refuses a POST that a browser sends for another site's page. Other clients always pass.
absl::Status CheckPoster(const HttpRequest& request, bool needs_token);

}  // namespace spotter::server
