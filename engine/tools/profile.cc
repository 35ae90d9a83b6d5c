#include "engine/tools/profile.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>

#include <absl/strings/str_format.h>

#include "engine/detect/text.h"

namespace spotter::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kOperandNames[] = {"f32", "bf16", "int8"};
constexpr double kMacsPerGmacMillisecond = 1e6;

double Milliseconds(std::chrono::duration<double, std::milli> time) { return time.count(); }

// On all threads at once, since those of one core share its multipliers.
double MeasureCeiling(cpu::Isa isa, Operands operands, cpu::Context& context) {
  std::atomic<int64_t> macs = 0;
  const Clock::time_point start = Clock::now();
  context.ParallelFor(context.threads(),
                      [&](int64_t, cpu::Buffer&) { macs += MultiplyAtCeiling(isa, operands); });
  return macs / Milliseconds(Clock::now() - start);
}

void AddStep(const Step& step, double milliseconds, std::vector<Profile::Layer>& layers) {
  if (layers.empty() || layers.back().name != step.name || layers.back().op != step.op) {
    layers.push_back({step.name, step.op});
  }
  Profile::Layer& layer = layers.back();
  layer.milliseconds += milliseconds;
  if (step.work.macs == 0) return;
  layer.output = step.output.shape;
  layer.macs += step.work.macs;
  if (step.inputs[0].type == DataType::kBF16) layer.operands = Operands::kBF16;
  if (step.work.int8) layer.operands = Operands::kInt8;
}

// The time that the layer's multiply-adds would take at the ceiling.
double IdealMilliseconds(const Profile& profile, const Profile::Layer& layer) {
  const double ceiling = profile.ceilings[static_cast<int>(layer.operands)];
  return ceiling > 0 ? layer.macs / ceiling : 0;
}

// Of one layer or of several.
struct Sum {
  void Add(const Profile& profile, const Profile::Layer& layer) {
    ++layers;
    macs += layer.macs;
    milliseconds += layer.milliseconds;
    ideal_milliseconds += IdealMilliseconds(profile, layer);
  }

  std::optional<double> ShareOfCeiling() const {
    if (ideal_milliseconds == 0 || milliseconds == 0) return std::nullopt;
    return ideal_milliseconds / milliseconds;
  }

  int layers = 0;
  int64_t macs = 0;
  double milliseconds = 0;
  double ideal_milliseconds = 0;
};

std::string Row(const Sum& sum, const Sum& whole, const std::string& title) {
  const std::optional<double> share = sum.ShareOfCeiling();
  return absl::StrFormat("%8.3f %5.1f%% %8s %7s  %s\n", sum.milliseconds,
                         100 * sum.milliseconds / std::max(whole.milliseconds, 1e-9),
                         sum.macs > 0 ? absl::StrFormat("%.1f", sum.macs / 1e6) : "",
                         share ? absl::StrFormat("%.0f%%", 100 * *share) : "", title);
}

std::string Kind(const Profile::Layer& layer) {
  if (layer.operands == Operands::kF32) return Printable(layer.op);
  return Printable(layer.op) + " " + kOperandNames[static_cast<int>(layer.operands)];
}

}  // namespace

absl::StatusOr<Profile> MeasureProfile(const Plan& plan, const Plan::Memory& memory, cpu::Isa isa,
                                       cpu::Context& context, size_t runs) {
  Profile profile;
  const size_t steps = plan.steps().size();
  std::vector times(runs, std::vector<std::chrono::nanoseconds>(steps));
  for (std::vector<std::chrono::nanoseconds>& run : times) {
    SPOTTER_RETURN_IF_ERROR(plan.Run(context, memory, run).status());
    for (size_t i = 0; i < profile.ceilings.size(); ++i) {
      profile.ceilings[i] =
          std::max(profile.ceilings[i], MeasureCeiling(isa, static_cast<Operands>(i), context));
    }
  }
  for (size_t step = 0; step < steps; ++step) {
    const auto middle = times.begin() + runs / 2;
    std::ranges::nth_element(times, middle, {}, [&](const auto& run) { return run[step]; });
    AddStep(plan.steps()[step], Milliseconds((*middle)[step]), profile.layers);
  }
  return profile;
}

std::string ToTable(const Profile& profile) {
  Sum whole;
  std::map<std::string, Sum> by_kind;
  for (const Profile::Layer& layer : profile.layers) {
    whole.Add(profile, layer);
    by_kind[Kind(layer)].Add(profile, layer);
  }
  constexpr char kColumns[] = "      ms   time     MMAC ceiling  ";
  std::string table = absl::StrFormat("%s%-12s %-16s layer\n", kColumns, "operator", "output");
  for (const Profile::Layer& layer : profile.layers) {
    Sum one;
    one.Add(profile, layer);
    table += Row(
        one, whole,
        absl::StrFormat("%-12s %-16s %s", Kind(layer),
                        layer.output.empty() ? "" : ToString(layer.output), Printable(layer.name)));
  }

  std::vector<std::pair<std::string, Sum>> kinds(std::from_range, by_kind);
  std::ranges::stable_sort(kinds, std::greater(),
                           [](const auto& kind) { return kind.second.milliseconds; });
  kinds.emplace_back("all", whole);
  absl::StrAppendFormat(&table, "\n%s%-12s layers\n", kColumns, "operator");
  for (const auto& [kind, sum] : kinds) {
    table += Row(sum, whole, absl::StrFormat("%-12s %d", kind, sum.layers));
  }
  const auto rate = [](double ceiling) {
    return ceiling > 0 ? absl::StrFormat("%.0f GMAC/s", ceiling / kMacsPerGmacMillisecond)
                       : "unknown";
  };
  return absl::StrCat(table, "\nceiling: f32 ", rate(profile.ceilings[0]), ", bf16 ",
                      rate(profile.ceilings[1]), ", int8 ", rate(profile.ceilings[2]), "\n");
}

Json ToJson(const Profile& profile) {
  const auto rate = [](double ceiling) {
    return ceiling > 0 ? Json(ceiling / kMacsPerGmacMillisecond) : Json();
  };
  Json json = {{"ceiling_gmacs",
                {{"f32", rate(profile.ceilings[0])},
                 {"bf16", rate(profile.ceilings[1])},
                 {"int8", rate(profile.ceilings[2])}}},
               {"layers", Json::array()}};
  for (const Profile::Layer& layer : profile.layers) {
    Sum one;
    one.Add(profile, layer);
    const std::optional<double> share = one.ShareOfCeiling();
    json["layers"].push_back({{"name", layer.name},
                              {"op", layer.op},
                              {"output_shape", layer.output.empty() ? Json() : Json(layer.output)},
                              {"median_ms", layer.milliseconds},
                              {"macs", layer.macs},
                              {"precision", kOperandNames[static_cast<int>(layer.operands)]},
                              {"share_of_ceiling", share ? Json(*share) : Json()}});
  }
  return json;
}

}  // namespace spotter::tools
