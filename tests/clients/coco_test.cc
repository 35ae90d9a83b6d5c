// The parts of `spotter eval` that need no server.

#include <random>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "clients/cli/coco/categories.h"
#include "clients/cli/coco/metrics.h"
#include "clients/cli/commands/status_line.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::cli::coco {
namespace {

using test::Must;
using test::Refused;
using testing::ElementsAre;

// One picture, and one object of each category.
Dataset WithCategories(const std::vector<std::string>& names) {
  Dataset dataset = {.images = {{1, "a.jpg"}}};
  for (const std::string& name : names) {
    dataset.annotations.push_back({0, dataset.categories.size(), {0, 0, 100, 100}, 1e4});
    dataset.categories.push_back({name, name});
  }
  return dataset;
}

double Ap(const Dataset& dataset, const std::vector<Result>& results) {
  return Evaluate(dataset, results).summary[0].value.value();
}

absl::StatusOr<Dataset> Read(const std::string& text) {
  const test::TemporaryFolder folder;
  test::WriteBytes(folder.path() / "instances.json", text);
  return ReadDataset(folder.path() / "instances.json");
}

TEST(CocoMetrics, CountTheThresholdsThatABoxPasses) {
  const Dataset dataset = WithCategories({"cat"});
  EXPECT_DOUBLE_EQ(Ap(dataset, {{0, 0, {0, 0, 100, 100}, 0.9}}), 100);
  EXPECT_DOUBLE_EQ(Ap(dataset, {{0, 0, {0, 0, 100, 72}, 0.9}}), 50);
  EXPECT_DOUBLE_EQ(Ap(dataset, {}), 0);
  EXPECT_EQ(Evaluate(dataset, {}).summary[3].value, std::nullopt) << "no object is small";
}

TEST(CocoMetrics, ForgiveBoxesInACrowd) {
  Dataset dataset = WithCategories({"person"});
  const std::vector<Result> results = {
      {0, 0, {210, 0, 20, 20}, 0.9}, {0, 0, {250, 0, 20, 20}, 0.8}, {0, 0, {0, 0, 100, 100}, 0.7}};
  EXPECT_NEAR(Ap(dataset, results), 100.0 / 3, 1e-9);
  dataset.annotations.push_back({0, 0, {200, 0, 100, 100}, 1e4, /*crowd=*/true});
  EXPECT_DOUBLE_EQ(Ap(dataset, results), 100);
}

// Crowds, all sizes, masks smaller than their boxes, tied scores, overlaps exactly on a threshold,
// over 100 results on a picture, and a category with no object.
TEST(CocoMetrics, EqualThoseOfPycocotools) {
  std::minstd_rand random(4);
  const auto below = [&](int limit) { return static_cast<double>(random() % limit); };
  Dataset dataset;
  std::vector<Result> results;
  for (int64_t id = 1; id <= 4; ++id) dataset.categories.push_back({id, ""});
  for (size_t image = 0; image < 20; ++image) {
    dataset.images.push_back({static_cast<int64_t>(image), ""});
    for (int object = 0; object < 12; ++object) {
      const size_t category = random() % 3;
      const Box box = {below(100), below(100), 8 + 8 * below(20), 8 + 8 * below(20)};
      const double area = box.width * box.height / (1 + below(2));
      dataset.annotations.push_back({image, category, box, area, below(8) == 0});
      for (int copies = image == 7 ? 60 : below(4); copies > 0; --copies) {
        const Box found = {box.x + 2 * below(3), box.y, box.width + 2 * below(4), box.height};
        results.push_back({image, below(6) == 0 ? random() % 4 : category, found, below(50) / 50});
      }
    }
  }
  // From pycocotools 2.0.11, given these annotations and results.
  const std::vector<double> expected = {24.0046789, 33.5957070, 26.1502945, 33.9331529,
                                        26.7082674, 36.4135014, 17.1273034, 59.9256203,
                                        60.8751021, 53.7433862, 58.9577249, 75.7744108};
  std::vector<double> values;
  for (const Metric& metric : Evaluate(dataset, results).summary) {
    values.push_back(metric.value.value());
  }
  EXPECT_THAT(values, testing::Pointwise(testing::DoubleNear(1e-6), expected));
}

TEST(CocoCategories, AreMatchedByName) {
  Dataset dataset = WithCategories({"Teddy_Bear", "sofa", "dog"});
  dataset.categories.push_back({0, "teddy bear"});  // An empty parent.
  const CategoryMatch match = Must(MatchCategories(dataset, {"dog", "couch", "teddy bear"}));
  EXPECT_THAT(match.category_of_label, ElementsAre(2, std::nullopt, 0));
  EXPECT_THAT(match.warning, testing::EndsWith("scores 0: sofa"));
  EXPECT_TRUE(Refused(MatchCategories(dataset, {"class_0"}),
                      "(Teddy_Bear, sofa, dog) is among the model's labels (class_0)"));
}

TEST(CocoDataset, IsReadAsToolsWriteIt) {
  const Dataset dataset =
      Must(Read("\xef\xbb\xbf{\r\n"
                R"("images": [{"id": "b", "file_name": "b.JPG"}, {"id": "a", "file_name": "a.jpg"}],
         "categories": [{"id": 7, "name": "cat"}, {"id": 0, "name": "dog"}],
         "annotations": [
           {"image_id": "b", "category_id": 7, "bbox": [1, 2, 3, 4.5]},
           {"image_id": "a", "category_id": 0, "bbox": [1, 2, 3, 4], "area": 5, "iscrowd": true},
           {"image_id": "unlisted", "category_id": 0, "bbox": [1, 2, 3, 4]}]})"));
  EXPECT_THAT(dataset.annotations,
              ElementsAre(testing::FieldsAre(1, 1, testing::FieldsAre(1, 2, 3, 4.5), 13.5, false),
                          testing::FieldsAre(0, 0, testing::_, 5, true)));
  EXPECT_EQ(ToResultsFile(dataset, std::vector<Result>{{1, 1, {1, 2, 3, 4}, 0.5}}),
            "[\n"
            R"({"bbox":[1.0,2.0,3.0,4.0],"category_id":7,"image_id":"b","score":0.5})"
            "\n]\n");
}

TEST(CocoDataset, SaysWhatIsWrong) {
  const auto with = [](const char* images, const char* annotations) {
    return Read(absl::StrCat(R"({"categories": [{"id": 1, "name": "cat"}], "images": [)", images,
                             R"(], "annotations": [)", annotations, "]}"));
  };
  const char* image = R"({"id": 1, "file_name": "a.jpg"})";
  EXPECT_TRUE(Refused(with(image, R"({"image_id": 1, "category_id": 1, "bbox": [1, 2, 3]})"),
                      "annotations[0]: \"bbox\" must be four numbers"));
  EXPECT_TRUE(Refused(with("3", ""), "images[0]: \"id\" must be"));
  EXPECT_TRUE(Refused(with(absl::StrCat(image, ",", image).c_str(), ""), "two images have the id"));
  EXPECT_TRUE(Refused(with(image, ""), "marks no object"));
  EXPECT_TRUE(Refused(Read("[]"), "not a COCO annotation file"));
  EXPECT_TRUE(Refused(Read("{\n\"images\": ["), "not JSON: parse error at line 2"));
  EXPECT_TRUE(Refused(ReadDataset(test::TemporaryFolder().path()), "Is a directory"));
}

TEST(ProgressLine, GivesTheRateAndTheTimeLeft) {
  EXPECT_EQ(ProgressLine(100, 300, std::chrono::seconds(40)),
            "[##########....................] 100/300, 2.5/s, 1:20 left");
}

}  // namespace
}  // namespace spotter::cli::coco
