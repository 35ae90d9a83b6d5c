#include <algorithm>
#include <iostream>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "clients/cli/coco/categories.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/files.h"
#include "clients/cli/commands/pictures.h"
#include "clients/cli/commands/report.h"
#include "clients/cli/commands/session.h"
#include "clients/cli/commands/status_line.h"

namespace spotter::cli {
namespace {

namespace fs = std::filesystem;

// An AP without some of the pictures would mislead, so all must be there before the first is sent.
absl::Status CheckFiles(const coco::Dataset& dataset, const EvalArguments& arguments) {
  std::vector<fs::path> inputs = {arguments.coco};
  std::vector<std::string> missing;
  std::error_code ignored;
  for (const coco::Image& image : dataset.images) {
    inputs.push_back(arguments.images / image.file_name);
    if (!fs::is_regular_file(inputs.back(), ignored)) missing.push_back(image.file_name);
  }
  if (!missing.empty()) {
    return absl::NotFoundError(absl::StrFormat("%s lacks %d of the %d pictures, such as %s",
                                               arguments.images.string(), missing.size(),
                                               dataset.images.size(), missing[0]));
  }
  for (const fs::path& input : inputs) {
    if (fs::equivalent(input, arguments.save, ignored)) {
      return absl::InvalidArgumentError("--save would overwrite the input " + input.string());
    }
  }
  return absl::OkStatus();
}

// The server lists its default model first.
absl::StatusOr<v1::Model> FindModel(const CommonArguments& common, const Client& client,
                                    const std::string& name) {
  const auto list = WhileBusy(common, [&] { return client.ListModels(); });
  if (!list.ok()) return list.status();
  std::vector<std::string> names;
  for (const v1::Model& model : list->models()) {
    if (name.empty() || model.name() == name) return model;
    names.push_back(model.name());
  }
  return absl::NotFoundError(
      absl::StrCat("unknown model \"", name, "\"; the server has: ", absl::StrJoin(names, ", ")));
}

// Labels that the dataset lacks must not use up the boxes allowed.
v1::DetectRequest RequestFor(v1::DetectRequest request, const v1::Model& model,
                             const coco::CategoryMatch& match) {
  request.set_model(model.name());
  if (std::ranges::count(match.category_of_label, std::optional<size_t>()) == 0) return request;
  for (int id = 0; id < model.labels_size(); ++id) {
    if (match.category_of_label[id]) request.mutable_options()->add_labels(model.labels(id));
  }
  return request;
}

void AddResults(const v1::DetectResponse& response, size_t image, const coco::CategoryMatch& match,
                std::vector<coco::Result>& results) {
  for (const v1::Detection& found : response.detections()) {
    const size_t id = found.class_id();
    const std::optional<size_t> category =
        id < match.category_of_label.size() ? match.category_of_label[id] : std::nullopt;
    if (!category) continue;
    const v1::Box& box = found.box();
    results.push_back(
        {image,
         *category,
         {box.x_min(), box.y_min(), box.x_max() - box.x_min(), box.y_max() - box.y_min()},
         found.score()});
  }
}

bool HasAnotherSize(const coco::Image& image, const v1::DetectResponse& response) {
  return image.width > 0 && image.height > 0 &&
         (std::cmp_not_equal(image.width, response.image_width()) ||
          std::cmp_not_equal(image.height, response.image_height()));
}

struct Findings {
  std::vector<coco::Result> results;
  std::vector<std::string> resized;  // Files whose size is not the one annotated.
};

absl::StatusOr<Findings> DetectAll(const CommonArguments& common, const Client& client,
                                   const coco::Dataset& dataset, const fs::path& folder,
                                   const coco::CategoryMatch& match, v1::DetectRequest request) {
  Findings findings;
  StatusLine line;
  const auto start = std::chrono::steady_clock::now();
  for (size_t index = 0; index < dataset.images.size(); ++index) {
    const coco::Image& image = dataset.images[index];
    const fs::path file = folder / image.file_name;
    if (const auto read = ReadPicture(file, request); !read.ok()) return About(file, read.status());
    const auto response = WhileBusy(common, [&] { return client.Detect(request); });
    if (!response.ok()) return About(file, response.status());
    AddResults(*response, index, match, findings.results);
    if (HasAnotherSize(image, *response)) findings.resized.push_back(image.file_name);
    line.Show(
        ProgressLine(index + 1, dataset.images.size(), std::chrono::steady_clock::now() - start));
  }
  return findings;
}

absl::Status Evaluate(const CommonArguments& common, const EvalArguments& arguments,
                      const coco::Dataset& dataset, const Client& client) {
  const absl::StatusOr<v1::Model> model = FindModel(common, client, arguments.request.model());
  if (!model.ok()) return model.status();
  const absl::StatusOr<coco::CategoryMatch> match =
      coco::MatchCategories(dataset, {model->labels().begin(), model->labels().end()});
  if (!match.ok()) return match.status();
  if (!match->warning.empty()) PrintError("warning: " + match->warning);

  const absl::StatusOr<Findings> found =
      DetectAll(common, client, dataset, arguments.images, *match,
                RequestFor(arguments.request, *model, *match));
  if (!found.ok()) return found.status();
  if (!found->resized.empty()) {
    PrintError(absl::StrFormat(
        "warning: %d of the pictures, such as %s, differ in size from their annotations, so "
        "their boxes will not line up. Were they resized, or turned by EXIF?",
        found->resized.size(), found->resized[0]));
  }
  const Evaluation evaluation = {model->name(), dataset, found->results.size(),
                                 coco::Evaluate(dataset, found->results)};
  // First, since a closed pipe ends the command.
  absl::Status saved;
  if (!arguments.save.empty())
    saved = WriteFile(arguments.save, coco::ToResultsFile(dataset, found->results));
  std::cout << (common.json ? ToJson(evaluation) : ToTable(evaluation, arguments.per_category));
  return saved;
}

}  // namespace

ExitCode RunEval(const CommonArguments& common, const EvalArguments& arguments) {
  const absl::StatusOr<coco::Dataset> dataset = coco::ReadDataset(arguments.coco);
  if (!dataset.ok()) return Conclude(common, About(arguments.coco, dataset.status()));
  if (const absl::Status files = CheckFiles(*dataset, arguments); !files.ok())
    return Conclude(common, files);
  const absl::StatusOr<Session> session = OpenSession(common);
  if (!session.ok()) return ReportUnreachable(common, session.status());

  return Conclude(common, Evaluate(common, arguments, *dataset, session->client));
}

}  // namespace spotter::cli
