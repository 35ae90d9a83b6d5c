#include "clients/cli/coco/categories.h"

#include <algorithm>
#include <tuple>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace spotter::cli::coco {
namespace {

constexpr size_t kMostNamesShown = 8;

std::string Plain(std::string name) {
  std::erase_if(name, [](char c) { return absl::ascii_isspace(c) || c == '_' || c == '-'; });
  return absl::AsciiStrToLower(name);
}

std::string Some(const std::vector<std::string>& names) {
  const size_t shown = std::min(names.size(), kMostNamesShown);
  return absl::StrCat(
      absl::StrJoin(names.begin(), names.begin() + shown, ", "),
      shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more") : "");
}

}  // namespace

absl::StatusOr<CategoryMatch> MatchCategories(const Dataset& dataset,
                                              const std::vector<std::string>& labels) {
  const std::vector<Category>& categories = dataset.categories;
  std::vector<bool> used(categories.size());
  for (const Annotation& object : dataset.annotations) used[object.category] = true;
  std::vector<std::string> plain_names;
  plain_names.reserve(categories.size());
  for (const Category& category : categories) plain_names.push_back(Plain(category.name));

  CategoryMatch match;
  std::vector<bool> labelled(categories.size());
  for (const std::string& label : labels) {
    // Some exports repeat a name, as an empty parent category.
    const auto fit = [&](size_t i) {
      return std::tuple<bool, bool>(used[i], categories[i].name == label);
    };
    const std::string plain = Plain(label);
    std::optional<size_t>& best = match.category_of_label.emplace_back();
    for (size_t i = 0; i < categories.size(); ++i) {
      if (plain_names[i] == plain && (!best || fit(i) > fit(*best))) best = i;
    }
    if (best) labelled[*best] = true;
  }

  std::vector<std::string> unlabelled;
  for (size_t i = 0; i < categories.size(); ++i) {
    if (used[i] && !labelled[i]) unlabelled.push_back(categories[i].name);
  }
  if (std::ssize(unlabelled) == std::ranges::count(used, true)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "none of the categories (", Some(unlabelled), ") is among the model's labels (",
        Some(labels), "). They are matched by name: give the server the model's labels"));
  }
  if (!unlabelled.empty()) {
    match.warning =
        "the model has no label for these categories, so each scores 0: " + Some(unlabelled);
  }
  return match;
}

}  // namespace spotter::cli::coco
