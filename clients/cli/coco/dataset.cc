#include "clients/cli/coco/dataset.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>

#include <absl/strings/str_cat.h>
#include <nlohmann/json.hpp>

namespace spotter::cli::coco {
namespace {

using nlohmann::json;

// Thrown by the readers below, and turned into a Status with the entry's place.
class BadField : public std::runtime_error {
 public:
  BadField(const char* key, const char* kind)
      : std::runtime_error(absl::StrCat("\"", key, "\" must be ", kind)) {}
};

// Null if it is missing.
const json* Field(const json& entry, const char* key) {
  const auto found = entry.find(key);
  return found == entry.end() || found->is_null() ? nullptr : &*found;
}

std::string ReadText(const json& entry, const char* key) {
  const json* field = Field(entry, key);
  if (field == nullptr || !field->is_string()) throw BadField(key, "text");
  return *field;
}

Id ReadId(const json& entry, const char* key) {
  const json* field = Field(entry, key);
  if (field != nullptr && field->is_string()) return field->get<std::string>();
  if (field != nullptr && field->is_number_integer()) return field->get<int64_t>();
  throw BadField(key, "a whole number or text");
}

double ReadNumber(const json& entry, const char* key, double otherwise) {
  const json* field = Field(entry, key);
  if (field == nullptr) return otherwise;
  if (field->is_boolean()) return field->get<bool>() ? 1 : 0;
  if (!field->is_number()) throw BadField(key, "a number");
  return *field;
}

int64_t ReadSide(const json& entry, const char* key) {
  return static_cast<int64_t>(std::clamp<double>(ReadNumber(entry, key, 0), 0, INT32_MAX));
}

Box ReadBox(const json& entry) {
  const json* box = Field(entry, "bbox");
  if (box == nullptr || !box->is_array() || box->size() != 4 ||
      !std::ranges::all_of(*box, &json::is_number)) {
    throw BadField("bbox", "four numbers: x, y, width, height");
  }
  return {(*box)[0], (*box)[1], (*box)[2], (*box)[3]};
}

template <typename Reader>
absl::Status ReadList(const json& file, const char* key, Reader read_entry) {
  const json* list = Field(file, key);
  if (list == nullptr || !list->is_array()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it has no list \"", key, "\", so it is not a COCO annotation file"));
  }
  for (size_t index = 0; index < list->size(); ++index) {
    try {
      read_entry((*list)[index]);
    } catch (const BadField& error) {
      return absl::InvalidArgumentError(absl::StrCat(key, "[", index, "]: ", error.what()));
    }
  }
  return absl::OkStatus();
}

json ToJson(const Id& id) {
  return std::visit([](const auto& value) { return json(value); }, id);
}

template <typename Entry>
absl::Status SortById(std::vector<Entry>& entries, const char* key) {
  std::ranges::sort(entries, {}, &Entry::id);
  const auto twice = std::ranges::adjacent_find(entries, {}, &Entry::id);
  if (twice == entries.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("two ", key, " have the id ", ToJson(twice->id).dump()));
}

template <typename Entry>
std::optional<size_t> PositionOf(const std::vector<Entry>& entries, const Id& id) {
  const auto found = std::ranges::lower_bound(entries, id, {}, &Entry::id);
  if (found == entries.end() || found->id != id) return std::nullopt;
  return found - entries.begin();
}

absl::StatusOr<json> ParseFile(const std::filesystem::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot read it");
  try {
    return json::parse(file.get());
  } catch (const json::exception& error) {
    if (std::ferror(file.get()) != 0) return absl::ErrnoToStatus(errno, "cannot read it");
    // After the library's own code for the error, and before the bytes that it quotes.
    const std::string message = error.what();
    const size_t start = message.find("] ") + 2;
    return absl::InvalidArgumentError("it is not JSON: " +
                                      message.substr(start, message.find("; last read") - start));
  }
}

}  // namespace

absl::StatusOr<Dataset> ReadDataset(const std::filesystem::path& path) {
  const absl::StatusOr<json> file = ParseFile(path);
  if (!file.ok()) return file.status();

  Dataset dataset;
  absl::Status status = ReadList(*file, "images", [&](const json& entry) {
    dataset.images.push_back({ReadId(entry, "id"), ReadText(entry, "file_name"),
                              ReadSide(entry, "width"), ReadSide(entry, "height")});
  });
  status.Update(ReadList(*file, "categories", [&](const json& entry) {
    dataset.categories.push_back({ReadId(entry, "id"), ReadText(entry, "name")});
  }));
  status.Update(SortById(dataset.images, "images"));
  status.Update(SortById(dataset.categories, "categories"));
  status.Update(ReadList(*file, "annotations", [&](const json& entry) {
    const auto image = PositionOf(dataset.images, ReadId(entry, "image_id"));
    const auto category = PositionOf(dataset.categories, ReadId(entry, "category_id"));
    if (!image || !category) return;
    const Box box = ReadBox(entry);
    dataset.annotations.push_back({*image, *category, box,
                                   ReadNumber(entry, "area", box.width * box.height),
                                   ReadNumber(entry, "iscrowd", 0) != 0});
  }));
  if (!status.ok()) return status;
  if (std::ranges::all_of(dataset.annotations, &Annotation::crowd)) {
    return absl::InvalidArgumentError("it marks no object on the pictures that it lists");
  }
  return dataset;
}

std::string ToResultsFile(const Dataset& dataset, std::span<const Result> results) {
  std::string text = "[";
  for (const Result& result : results) {
    const Box& box = result.box;
    const json entry = {{"image_id", ToJson(dataset.images[result.image].id)},
                        {"category_id", ToJson(dataset.categories[result.category].id)},
                        {"bbox", {box.x, box.y, box.width, box.height}},
                        {"score", result.score}};
    absl::StrAppend(&text, &result == results.data() ? "\n" : ",\n", entry.dump());
  }
  return text + "\n]\n";
}

}  // namespace spotter::cli::coco
