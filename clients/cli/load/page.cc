#include "clients/cli/load/page.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "clients/cli/load/plot.h"

namespace spotter::cli::load {
namespace {

constexpr char kHead[] = R"(<!doctype html>
<html lang=en><meta charset=utf-8>
<meta name=viewport content="width=device-width">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<title>Spotter load test</title>
<style>
:root { color-scheme: light dark; --rule: #8884; --faint: #777 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em; margin-bottom: 0 } h2 { font-size: 1.1em; margin: 1.8em 0 .4em }
p { margin: .3em 0; color: var(--faint) }
.verdict { font-size: 1.2em; font-weight: 600 } .good { color: #17875a } .bad { color: #d6453d }
.wide { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3em .6em; border-bottom: 1px solid var(--rule); text-align: right }
th { font-size: .85em; color: var(--faint) } td:first-child { white-space: nowrap }
tr > :first-child, .words { text-align: left }
.plots { display: grid; gap: 1.5em 2em; margin-top: 2em;
         grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)) }
figure { margin: 0 } figcaption span { margin-left: 1em; font-size: .85em; white-space: nowrap }
figcaption i { display: inline-block; width: .7em; height: .7em; border-radius: 50%; margin-right: .3em }
text { font-size: 12px; fill: var(--faint) } text:not([text-anchor]) { text-anchor: middle }
.grid { stroke: var(--rule) } circle { fill: currentColor }
.line { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; stroke-linecap: round }
</style>
<h1>Spotter load test</h1>
)";

constexpr char kBlue[] = "#2f7ed8", kGreen[] = "#1fa571", kAmber[] = "#e69f00", kRed[] = "#d6453d",
               kGrey[] = "#999";

std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

std::string Verdict(const Run& run) {
  const std::string objectives = Describe(run.objectives);
  if (objectives.empty()) return "<p>No objective was stated.</p>\n";
  return absl::StrFormat("<p>Objectives: %s.</p>\n<p class='verdict %s'>%s</p>\n", objectives,
                         run.passed ? "good" : "bad",
                         run.capacity ? CapacitySentence(run)
                         : run.passed ? "The objectives were met."
                                      : "The objectives were not met.");
}

std::string Table(const std::string& heads, const std::string& rows) {
  return absl::StrCat("<div class=wide><table><tr>", heads, "\n", rows, "</table></div>\n");
}

double LatencyAt(const Tally& tally, double percent) {
  return tally.latency.count() > 0 ? tally.latency.Percentile(percent) : NAN;
}

std::string Cell(double value) {
  return std::isnan(value) ? "<td>-" : absl::StrFormat("<td>%.1f", value);
}

std::string StepTable(const std::vector<Step>& steps) {
  std::string rows;
  for (const Step& step : steps) {
    const Tally& total = step.total;
    absl::StrAppend(&rows, "<tr><td>", Describe(step.load), "<td>", total.Requests(),
                    Cell(total.Throughput()));
    for (const double percent : {50, 90, 99, 100}) rows += Cell(LatencyAt(total, percent));
    absl::StrAppend(&rows, "<td>", total.skipped, "<td>", total.failed, "<td class='words bad'>",
                    absl::StrJoin(step.misses, "; "), "\n");
  }
  return "<h2>Results</h2>\n<p>Latency is in ms, from when a request was due.</p>\n" +
         Table(
             "<th>Load<th>Requests<th>Results/s<th>p50<th>p90<th>p99<th>Max<th>Skipped<th>Failed"
             "<th class=words>Missed",
             rows);
}

std::string StageTable(const std::vector<Step>& steps) {
  std::string rows;
  for (const Step& step : steps) {
    if (step.total.latency.count() == 0) continue;
    absl::StrAppend(&rows, "<tr><td>", Describe(step.load));
    double rest = step.total.latency.Mean();
    for (const Histogram& stage : step.stages) {
      rows += Cell(stage.Mean());
      rest -= stage.Mean();
    }
    absl::StrAppendFormat(&rows, "%s<td>%.0f%% of a core\n", Cell(rest), 100 * step.cores);
  }
  return "<h2>Where the time went</h2>\n<p>Means in ms. The rest is spent in the generator, on the "
         "wire and in gRPC.</p>\n" +
         Table(absl::StrCat("<th>Load<th>", absl::StrJoin(kStageNames, "<th>"),
                            "<th>the rest<th>Generator"),
               rows);
}

std::string ErrorTable(const std::vector<Step>& steps) {
  std::string rows;
  for (const Step& step : steps) {
    for (const auto& [code, errors] : step.errors) {
      absl::StrAppend(&rows, "<tr><td>", Describe(step.load), "<td>", errors.count,
                      "<td class=words>", absl::StatusCodeToString(code), "<td class=words>",
                      Escaped(errors.first_message), "\n");
    }
  }
  if (rows.empty()) return "";
  return "<h2>Errors</h2>\n" +
         Table("<th>Load<th>Count<th class=words>Code<th class=words>First message", rows);
}

struct Sample {
  double x;
  const Tally* tally;
};

std::string LatencyAndRatePlots(const std::vector<Sample>& samples, const std::string& x_title) {
  const auto series = [&](const char* name, const char* colour, auto y) {
    Series line = {name, colour};
    for (const auto& [x, tally] : samples) line.points.push_back({x, y(*tally)});
    return line;
  };
  const auto latency = [&](const char* name, const char* colour, double percent) {
    return series(name, colour, [=](const Tally& tally) { return LatencyAt(tally, percent); });
  };
  const auto rate = [&](const char* name, const char* colour, int64_t Tally::* count) {
    return series(name, colour, [=](const Tally& tally) { return tally.PerSecond(tally.*count); });
  };
  return ToHtml(Plot{
             "Latency, ms",
             x_title,
             {latency("p50", kBlue, 50), latency("p99", kAmber, 99), latency("max", kGrey, 100)}}) +
         ToHtml(Plot{
             "Replies a second",
             x_title,
             {rate("results", kGreen, &Tally::arrived), rate("skipped", kAmber, &Tally::skipped),
              rate("failed", kRed, &Tally::failed)}});
}

std::string PlotsOverLoad(const std::vector<Step>& steps) {
  std::vector<Sample> samples;
  samples.reserve(steps.size());
  for (const Step& step : steps) samples.push_back({step.load.amount, &step.total});
  std::ranges::sort(samples, {}, &Sample::x);
  const Pattern pattern = steps.front().load.pattern;
  return LatencyAndRatePlots(samples, pattern == Pattern::kCameras    ? "cameras"
                                      : pattern == Pattern::kOpenLoop ? "calls a second"
                                                                      : "callers");
}

std::string PlotsOverTime(const std::vector<Step>& steps) {
  std::vector<Sample> samples;
  double seconds = 0;
  for (const Step& step : steps) {
    for (const Tally& interval : step.timeline)
      samples.push_back({seconds += interval.seconds, &interval});
  }
  const bool long_run = seconds >= 600;
  for (Sample& sample : samples) sample.x /= long_run ? 60 : 1;
  return LatencyAndRatePlots(samples, absl::StrCat(long_run ? "minutes" : "seconds",
                                                   steps.size() > 1 ? ", step after step" : ""));
}

// Each nine takes the same width, which spreads out the tail.
std::string PercentilePlot(const Tally& tally) {
  Series line = {"results", kBlue};
  for (int step = 0; step <= 80; ++step) {
    const double nines = step / 20.0;
    line.points.push_back({nines, LatencyAt(tally, 100 - 100 * std::pow(10, -nines))});
  }
  return ToHtml(
      Plot{"Latency, ms",
           "percentile",
           {line},
           {{0, "0"}, {std::log10(2), "50"}, {1, "90"}, {2, "99"}, {3, "99.9"}, {4, "99.99"}}});
}

}  // namespace

std::string ToHtml(const Run& run) {
  const std::vector<Step>& steps = run.steps;
  const std::string setting =
      absl::StrFormat("<p>Model %s at %s. %d %s of %.0f kB on average, for %.5g s a step.</p>\n",
                      Escaped(run.model), Escaped(run.server), run.pictures,
                      run.pictures == 1 ? "picture" : "pictures", run.mean_request_bytes / 1e3,
                      steps.front().total.seconds);
  const std::string plots = steps.size() > 1
                                ? PlotsOverLoad(steps) + PlotsOverTime(steps)
                                : PlotsOverTime(steps) + PercentilePlot(steps.front().total);
  return absl::StrCat(kHead, setting, Verdict(run), StepTable(steps), "<div class=plots>\n", plots,
                      "</div>\n", StageTable(steps), ErrorTable(steps));
}

}  // namespace spotter::cli::load
