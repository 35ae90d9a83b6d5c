#include "engine/quantize/search.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>

#include <absl/strings/str_format.h>

namespace spotter::quantize {
namespace {

constexpr std::chrono::seconds kLongestSilence(15);

absl::StatusOr<Search::Choice> Try(const Search& search, const Layers& order, size_t in_float) {
  Search::Choice choice = {.int8 = {order.begin() + in_float, order.end()},
                           .sensitive = {order.begin(), order.begin() + in_float}};
  SPOTTER_ASSIGN_OR_RETURN(choice.agreement, search.try_fully(choice.int8));
  search.log(absl::StrCat(choice.int8.size(), " of ", order.size(),
                          " layers in int8: ", Percent(choice.agreement.value()), " agreement"));
  return choice;
}

absl::Status SortWorstFirst(const Search& search, Layers& layers) {
  search.log("trying each layer alone, to find the sensitive ones");
  std::map<const Layer*, double> harm;
  auto last_line = std::chrono::steady_clock::now();
  for (const Layer* layer : layers) {
    if (const auto now = std::chrono::steady_clock::now(); now - last_line > kLongestSilence) {
      search.log(absl::StrCat("tried ", harm.size(), " of ", layers.size(), " layers"));
      last_line = now;
    }
    SPOTTER_ASSIGN_OR_RETURN(const Agreement agreement, search.try_quickly({layer}));
    // Rounding errors are independent, so it is their squares that add up.
    const double error = 1 - agreement.value();
    harm[layer] = error * error / layer->macs;
  }
  std::ranges::stable_sort(layers, std::greater(), [&](const Layer* layer) { return harm[layer]; });
  return absl::OkStatus();
}

size_t MostInFloat(const Layers& order, int64_t least_macs) {
  size_t count = 0;
  for (int64_t left = MacsOf(order);
       count + 1 < order.size() && left - order[count]->macs >= least_macs; ++count) {
    left -= order[count]->macs;
  }
  return count;
}

}  // namespace

absl::StatusOr<Search::Choice> Search::Choose(std::span<const Layer> layers) const {
  const auto is_good = [&](const Choice& choice) {
    return choice.agreement.value() >= least_agreement;
  };
  Layers order;
  for (const Layer& layer : layers) order.push_back(&layer);
  SPOTTER_ASSIGN_OR_RETURN(Choice best, Try(*this, order, 0));
  if (is_good(best)) return best;

  SPOTTER_RETURN_IF_ERROR(SortWorstFirst(*this, order));
  // Usually a few layers do most of the harm: gallop to a count that is enough, then bisect.
  const size_t most = MostInFloat(order, least_macs);
  size_t too_few = 0;
  while (!is_good(best)) {
    too_few = best.sensitive.size();
    if (too_few == most) {
      return absl::FailedPreconditionError(absl::StrCat(
          "int8 would harm this model: with ", most, " of its ", order.size(),
          " layers left in float, its detections still agree by only ",
          Percent(best.agreement.value()), ", where ", Percent(least_agreement), " is required"));
    }
    SPOTTER_ASSIGN_OR_RETURN(best, Try(*this, order, std::min(2 * too_few + 2, most)));
  }
  while (too_few + 1 < best.sensitive.size()) {
    const size_t middle = (too_few + best.sensitive.size()) / 2;
    SPOTTER_ASSIGN_OR_RETURN(Choice choice, Try(*this, order, middle));
    if (is_good(choice)) {
      best = std::move(choice);
    } else {
      too_few = middle;
    }
  }
  return best;
}

int64_t MacsOf(const Layers& layers) {
  int64_t macs = 0;
  for (const Layer* layer : layers) macs += layer->macs;
  return macs;
}

std::string Percent(double share) {
  constexpr double kFloatError = 1e-6;
  return absl::StrFormat("%.1f%%", std::floor(1000 * (share + kFloatError)) / 10);
}

}  // namespace spotter::quantize
