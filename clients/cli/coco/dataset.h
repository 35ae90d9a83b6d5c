#pragma once

// COCO's annotation and result files.

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <absl/status/statusor.h>

namespace spotter::cli::coco {

// COCO numbers its pictures and categories. Some labelling tools name them.
using Id = std::variant<int64_t, std::string>;

struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

struct Image {
  Id id;
  std::string file_name;
  int64_t width = 0;  // 0 if the file does not say.
  int64_t height = 0;
};

struct Category {
  Id id;
  std::string name;
};

// `image` and `category` are positions in the Dataset's lists.
struct Annotation {
  size_t image = 0;
  size_t category = 0;
  Box box;
  double area = 0;  // Of the mask, where there is one.
  bool crowd = false;
};

struct Result {
  size_t image = 0;
  size_t category = 0;
  Box box;
  double score = 0;
};

struct Dataset {
  // Both by id, which is how COCO breaks ties between scores.
  std::vector<Image> images;
  std::vector<Category> categories;
  std::vector<Annotation> annotations;
};

// Annotations of unlisted pictures or categories are left out, so a subset is a shorter list.
absl::StatusOr<Dataset> ReadDataset(const std::filesystem::path& path);

// The JSON that pycocotools' loadRes and COCO's evaluation server take.
std::string ToResultsFile(const Dataset& dataset, std::span<const Result> results);

}  // namespace spotter::cli::coco
