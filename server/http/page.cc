#include "server/http/page.h"

// Defines `name` as the text of a file of the page.
#define SPOTTER_EMBED(name, file)                                         \
  asm(".pushsection .rodata\n" #name ": .incbin \"" SPOTTER_PAGE "/" file \
      "\"\n"                                                              \
      ".byte 0\n"                                                         \
      ".popsection")

SPOTTER_EMBED(kSpotterPageHtml, "index.html");
SPOTTER_EMBED(kSpotterPageCss, "page.css");
SPOTTER_EMBED(kSpotterPageJs, "page.js");
SPOTTER_EMBED(kSpotterPageIcon, "icon.svg");

extern "C" {
[[gnu::visibility("hidden")]] extern const char kSpotterPageHtml[];
[[gnu::visibility("hidden")]] extern const char kSpotterPageCss[];
[[gnu::visibility("hidden")]] extern const char kSpotterPageJs[];
[[gnu::visibility("hidden")]] extern const char kSpotterPageIcon[];
}

namespace spotter::server {

HttpRoutes PageRoutes() {
  return {{"/", FixedRoute({200, kSpotterPageHtml, "text/html; charset=utf-8"})},
          {"/page.css", FixedRoute({200, kSpotterPageCss, "text/css; charset=utf-8"})},
          {"/page.js", FixedRoute({200, kSpotterPageJs, "text/javascript; charset=utf-8"})},
          {"/icon.svg", FixedRoute({200, kSpotterPageIcon, "image/svg+xml"})}};
}

}  // namespace spotter::server
