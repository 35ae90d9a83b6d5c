// With --exact, the server finds the boxes that another runtime found.

#include <cmath>
#include <functional>

#include <nlohmann/json.hpp>

#include "tests/e2e/calls.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

// A row of data/expected.
struct Row {
  double x_min, y_min, x_max, y_max, score, class_id;

  double area() const { return (x_max - x_min) * (y_max - y_min); }
};

bool ArePartners(const Row& a, const Row& b) {
  const double shared = std::max(std::min(a.x_max, b.x_max) - std::max(a.x_min, b.x_min), 0.0) *
                        std::max(std::min(a.y_max, b.y_max) - std::max(a.y_min, b.y_min), 0.0);
  return a.class_id == b.class_id && std::abs(a.score - b.score) <= 0.02 &&
         shared / (a.area() + b.area() - shared) >= 0.95;
}

struct Tally {
  void Add(const std::vector<Row>& rows, const std::vector<Row>& others) {
    for (const Row& row : rows) {
      if (row.score < 0.30) continue;
      ++boxes;
      missed += std::ranges::none_of(others, std::bind_front(ArePartners, row)) ? 1 : 0;
    }
  }

  int boxes = 0;
  int missed = 0;
};

class ExactModel : public WithTestData, public testing::WithParamInterface<std::string> {};

TEST_P(ExactModel, ReproducesTheExpectedBoxes) {
  const RunningServer server({"--exact", "--model", DataPath("models/" + GetParam() + ".onnx")});
  const auto pictures =
      nlohmann::json::parse(ReadBytes(DataPath("expected/" + GetParam() + ".json")));
  Tally of_expected;
  Tally of_found;
  for (const auto& [file, rows] : pictures.items()) {
    std::vector<Row> expected;
    for (const auto& row : rows)
      expected.push_back({row[0], row[1], row[2], row[3], row[4], row[5]});
    const v1::DetectResponse response = Must(server.client().Detect(FileRequest(DataPath(file))));
    EXPECT_EQ(response.model(), GetParam());
    std::vector<Row> found;
    for (const v1::Detection& detection : response.detections()) {
      const v1::Box& box = detection.box();
      found.push_back({box.x_min(), box.y_min(), box.x_max(), box.y_max(), detection.score(),
                       static_cast<double>(detection.class_id())});
    }
    of_expected.Add(expected, found);
    of_found.Add(found, expected);
  }
  for (const Tally& tally : {of_expected, of_found}) {
    std::cout << tally.missed << " of " << tally.boxes << " boxes have no partner\n";
    EXPECT_GT(tally.boxes, 0);
    EXPECT_LE(tally.missed, 0.05 * tally.boxes);
  }
}

INSTANTIATE_TEST_SUITE_P(, ExactModel, testing::Values("dilated_in", "yolox_nano"),
                         [](const auto& model) { return model.param; });

}  // namespace
}  // namespace spotter::test
