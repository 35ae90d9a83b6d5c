#include "clients/cli/load/plot.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

namespace spotter::cli::load {
namespace {

constexpr double kWidth = 520, kHeight = 260;
constexpr double kLeft = 48, kRight = kWidth - 20, kTop = 10, kBottom = kHeight - 42;
// More dots than this would hide their line.
constexpr size_t kMaxDots = 60;

// From 0 to at least `most`, in steps of 1, 2 or 5 times a power of ten.
std::vector<Tick> RoundTicks(double most) {
  if (most <= 0) most = 1;
  const double power = std::pow(10, std::floor(std::log10(most / 6)));
  const double needed = most / 6 / power;
  const double step = power * (needed <= 1 ? 1 : needed <= 2 ? 2 : needed <= 5 ? 5 : 10);
  std::vector<Tick> ticks;
  for (int index = 0; ticks.empty() || ticks.back().at < most; ++index)
    ticks.push_back({index * step, absl::StrCat(index * step)});
  return ticks;
}

double Largest(const Plot& plot, double Point::* coordinate) {
  double most = 0;
  for (const Series& series : plot.series) {
    for (const Point& point : series.points) most = std::fmax(most, point.*coordinate);
  }
  return most;
}

struct Axis {
  std::vector<Tick> ticks;
  double from, to;

  double Place(double value) const { return from + (to - from) * value / ticks.back().at; }
};

std::string Grid(const Axis& x, const Axis& y, const std::string& x_title) {
  std::string svg;
  for (const Tick& tick : y.ticks) {
    const double at = y.Place(tick.at);
    absl::StrAppendFormat(
        &svg, "<path class=grid d='M%g %.1fH%g'/><text x=%g y=%.1f text-anchor=end>%s</text>\n",
        kLeft, at, kRight, kLeft - 7, at + 4, tick.label);
  }
  for (const Tick& tick : x.ticks) {
    const double at = x.Place(tick.at);
    absl::StrAppendFormat(&svg, "<path class=grid d='M%.1f %gv5'/><text x=%.1f y=%g>%s</text>\n",
                          at, kBottom, at, kBottom + 19, tick.label);
  }
  return svg +
         absl::StrFormat("<text x=%g y=%g>%s</text>\n", (kLeft + kRight) / 2, kHeight - 4, x_title);
}

std::string Line(const Series& series, const Axis& x, const Axis& y) {
  std::string path;
  std::string dots;
  bool joined = false;
  for (const Point& point : series.points) {
    if (!std::isnan(point.y)) {
      const double across = x.Place(point.x);
      const double down = y.Place(point.y);
      // A segment of no length shows a lone point.
      absl::StrAppendFormat(&path, "%s%.1f %.1fh0", joined ? "L" : "M", across, down);
      absl::StrAppendFormat(&dots, "<circle cx=%.1f cy=%.1f r=3><title>%s: %.1f</title></circle>",
                            across, down, series.name, point.y);
    }
    joined = !std::isnan(point.y);
  }
  return absl::StrFormat("<g style='color:%s'><path class=line d='%s'/>%s</g>\n", series.colour,
                         path, series.points.size() <= kMaxDots ? dots : "");
}

}  // namespace

std::string ToHtml(const Plot& plot) {
  const Axis x = {plot.x_ticks.empty() ? RoundTicks(Largest(plot, &Point::x)) : plot.x_ticks, kLeft,
                  kRight};
  const Axis y = {RoundTicks(Largest(plot, &Point::y)), kBottom, kTop};
  std::string legend;
  std::string lines;
  for (const Series& series : plot.series) {
    absl::StrAppendFormat(&legend, "<span><i style='background:%s'></i>%s</span>", series.colour,
                          series.name);
    lines.insert(0, Line(series, x, y));  // The first lies on top.
  }
  return absl::StrFormat(
      "<figure><figcaption><b>%s</b>%s</figcaption>\n"
      "<svg viewBox='0 0 %g %g' role=img aria-label='%s'>\n%s%s</svg></figure>\n",
      plot.title, legend, kWidth, kHeight, plot.title, Grid(x, y, plot.x_title), lines);
}

}  // namespace spotter::cli::load
