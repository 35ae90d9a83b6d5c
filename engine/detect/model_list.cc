#include "engine/detect/model_list.h"

#include <algorithm>

#include "engine/detect/text.h"

namespace spotter {
namespace {

absl::StatusOr<Description> StatedIn(const DetectorOptions& options) {
  Description stated;
  if (!options.model.empty()) stated.file = options.model;
  if (!options.family.empty()) {
    stated.family = options.family;
    stated.places["family"] = "--family";
  }
  if (!options.labels.empty()) {
    SPOTTER_ASSIGN_OR_RETURN(stated.labels, ReadLabelFile(options.labels));
    stated.sources.insert(options.labels);
    stated.places["labels"] = Printable(options.labels.string());
  }
  return stated;
}

}  // namespace

absl::StatusOr<std::vector<Description>> ListModels(const DetectorOptions& options) {
  SPOTTER_ASSIGN_OR_RETURN(Description stated, StatedIn(options));
  if (options.config.empty()) return std::vector{stated};
  SPOTTER_ASSIGN_OR_RETURN(Config config, ReadConfig(options.config));
  std::vector<Description>& models = config.models;
  // Even for a model that the file does not list: it may come to.
  stated.sources.insert(options.config);
  for (Description& model : models) model.sources.insert(options.config);
  if (config.is_list && !stated.file) {
    if (!stated.family && !stated.labels) return models;
    return Invalid(Printable(options.config.string()),
                   " lists models, so --family and --labels need a --model before them");
  }
  const auto same = std::ranges::find_if(models, [&](const Description& model) {
    std::error_code is_missing;
    return !config.is_list || std::filesystem::equivalent(*model.file, *stated.file, is_missing);
  });
  if (same != models.end()) {
    stated.FillFrom(*same);
    models.erase(same);
  }
  models.insert(models.begin(), stated);
  return models;
}

}  // namespace spotter
