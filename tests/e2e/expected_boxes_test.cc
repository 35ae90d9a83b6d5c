// With --exact, the server finds the boxes that another runtime found.

#include <cmath>
#include <functional>

#include <nlohmann/json.hpp>

#include "tests/e2e/calls.h"
#include "tests/support/status.h"
#include "tests/support/test_device.h"

namespace spotter::test {
namespace {

// A row of data/expected.
struct Row {
  double x_min, y_min, x_max, y_max, score, class_id;

  double area() const { return (x_max - x_min) * (y_max - y_min); }
};

struct Likeness {
  double score_gap;
  double overlap;
};

// Scales that are chosen anew in each run amplify any rounding. With one sample in a thousand off
// by one level, ONNX Runtime itself misses a quarter of that model's boxes by the usual measure.
Likeness LikenessFor(const std::string& model) {
  return model == "yolov8n_dynquant_u8" ? Likeness{0.06, 0.85} : Likeness{0.02, 0.95};
}

bool ArePartners(const Likeness& likeness, const Row& a, const Row& b) {
  const double shared = std::max(std::min(a.x_max, b.x_max) - std::max(a.x_min, b.x_min), 0.0) *
                        std::max(std::min(a.y_max, b.y_max) - std::max(a.y_min, b.y_min), 0.0);
  return a.class_id == b.class_id && std::abs(a.score - b.score) <= likeness.score_gap &&
         shared / (a.area() + b.area() - shared) >= likeness.overlap;
}

struct Tally {
  void Add(const std::vector<Row>& rows, const std::vector<Row>& others) {
    for (const Row& row : rows) {
      if (row.score < 0.30) continue;
      ++boxes;
      missed += std::ranges::none_of(others, std::bind_front(ArePartners, likeness, row)) ? 1 : 0;
    }
  }

  Likeness likeness;
  int boxes = 0;
  int missed = 0;
};

class ExactModel : public WithTestData, public testing::WithParamInterface<std::string> {};

// Other exports of the same weights.
std::string ExpectedFile(const std::string& model) {
  if (model == "ultraface_rfb_320_raw") return "ultraface_rfb_320.json";
  if (model == "yunet_n_dynamic") return "yunet_n_640_640.json";
  return model + ".json";
}

TEST_P(ExactModel, ReproducesTheExpectedBoxes) {
  const RunningServer server({"--exact", "--device", TestsDevice() ? "opencl" : "cpu", "--model",
                              DataPath("models/" + GetParam() + ".onnx")});
  const auto pictures =
      nlohmann::json::parse(ReadBytes(DataPath("expected/" + ExpectedFile(GetParam()))));
  Tally of_expected = {LikenessFor(GetParam())};
  Tally of_found = of_expected;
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
  EXPECT_EQ(server.Metric("spotter_device_frames_total"), TestsDevice() ? pictures.size() : 0);
  for (const Tally& tally : {of_expected, of_found}) {
    std::cout << tally.missed << " of " << tally.boxes << " boxes have no partner\n";
    EXPECT_GT(tally.boxes, 0);
    EXPECT_LE(tally.missed, 0.05 * tally.boxes);
  }
}

INSTANTIATE_TEST_SUITE_P(, ExactModel,
                         testing::Values("dilated_in", "nanodet_m_320", "picodet_s_320",
                                         "retinaface_mnet025_640", "ultraface_rfb_320",
                                         "ultraface_rfb_320_raw", "yolo11n_320_f32", "yolov5n_fp16",
                                         "yolov8n_dynquant_u8", "yolov8n_f32", "yolov8n_qdq_int8",
                                         "yolox_nano", "yunet_n_640_640", "yunet_n_dynamic"),
                         [](const auto& model) { return model.param; });

}  // namespace
}  // namespace spotter::test
