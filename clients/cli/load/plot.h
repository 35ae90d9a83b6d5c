#pragma once

#include <string>
#include <vector>

namespace spotter::cli::load {

struct Point {
  double x;
  double y;  // NaN leaves a gap.
};

struct Series {
  const char* name;
  const char* colour;
  std::vector<Point> points;
};

struct Tick {
  double at;
  std::string label;
};

// Its texts go into the page as they are.
struct Plot {
  std::string title;
  std::string x_title;
  std::vector<Series> series;
  std::vector<Tick> x_ticks;  // Round numbers from 0, if none are given.
};

// A <figure> with a legend and an SVG line chart, whose y axis starts at 0.
std::string ToHtml(const Plot& plot);

}  // namespace spotter::cli::load
