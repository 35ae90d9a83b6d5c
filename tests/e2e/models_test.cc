// The server with users' own models.

#include <gmock/gmock.h>

#include "tests/e2e/calls.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class ServerWithModels : public WithTestData {
 protected:
  std::string Model(const std::string& stem) const { return DataPath("models/" + stem + ".onnx"); }

  std::string Write(const char* name, const std::string& text) const {
    WriteBytes(folder_.path() / name, text);
    return folder_.path() / name;
  }

  static v1::DetectResponse Ask(const RunningServer& server, const std::string& model) {
    v1::DetectRequest request = FileRequest();
    request.set_model(model);
    return Must(server.client().Detect(request));
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(ServerWithModels, ChoosesOneByNameAndGivesEachItsOwnFlags) {
  const RunningServer server({"--model", Model("yolox_nano"), "--family", "yolox", "--model",
                              Model("ultraface_rfb_320"), "--labels",
                              Write("l.txt", "visage\r\n")});
  const auto models = Must(server.client().ListModels()).models();
  ASSERT_EQ(models.size(), 2);
  EXPECT_EQ(models[1].family(), "ultraface");
  EXPECT_EQ(models[1].input_width(), 320);
  EXPECT_EQ(models[1].input_height(), 240);
  EXPECT_EQ(Ask(server, "").model(), "yolox_nano");
  EXPECT_EQ(Ask(server, "yolox_nano").detections().at(0).label(), "person");
  EXPECT_EQ(Ask(server, "ultraface_rfb_320").detections().at(0).label(), "visage");
  EXPECT_THROW(Ask(server, "builtin"), std::runtime_error);
  EXPECT_THAT(server.err(), AllOf(HasSubstr("family: as named"), HasSubstr("family: told from"),
                                  HasSubstr("labels: assumed"), HasSubstr("stretched")));
}

TEST_F(ServerWithModels, ServesOneFileTwiceWithTheThresholdsOfItsConfig) {
  const std::string entry = "\n  - file: " + Model("yolox_nano");
  const RunningServer server(
      {}, {"SPOTTER_CONFIG=" +
           Write("models.yaml", "models:" + entry + entry +
                                    "\n    name: eager"
                                    "\n    thresholds: {min_score: 0, max_detections: 30}")});
  EXPECT_EQ(Must(server.client().ListModels()).models().at(1).defaults().max_detections(), 30);
  EXPECT_LT(Ask(server, "yolox_nano").detections_size(), 10);
  EXPECT_EQ(Ask(server, "eager").detections_size(), 30);
}

TEST_F(ServerWithModels, PutsLandmarksOnTheFace) {
  // The eyes, the nose and the corners of the mouth, read off the photo.
  constexpr float kPoints[][2] = {{204, 101}, {247, 103}, {224, 127}, {202, 141}, {245, 143}};
  for (const char* model : {"yunet_n_640_640", "yunet_n_dynamic", "retinaface_mnet025_640"}) {
    const auto landmarks =
        Ask(RunningServer({"--model", Model(model)}), "").detections().at(0).landmarks();
    ASSERT_EQ(landmarks.size(), std::size(kPoints)) << model;
    for (int i = 0; i < landmarks.size(); ++i) {
      EXPECT_NEAR(landmarks[i].x(), kPoints[i][0], 6) << model << i;
      EXPECT_NEAR(landmarks[i].y(), kPoints[i][1], 6) << model << i;
    }
  }
}

TEST_F(ServerWithModels, RefusesToStartWithOneThatItCannotServe) {
  const auto expect = [](const Strings& flags, const std::string& cause) {
    ServerProcess server(flags);
    EXPECT_EQ(server.Wait(), 1) << cause;
    EXPECT_THAT(server.err(), HasSubstr(cause));
  };
  const std::string yolox = Model("yolox_nano");
  expect({"--model", Model("yolov8n_320_broken_scores")}, "scores are quantized in steps of 1.66");
  expect({"--model", yolox, "--model", yolox}, "two models are named \"yolox_nano\"");
  expect({"--family", "yolov5", "--model", yolox}, "its boxes are not decoded");
  expect({"--model", yolox, "--config", Write("a.yaml", "fit: corner\nlabels: [a]")},
         "a.yaml:2: labels: there are 1 labels, but the model has 80 classes");
}

}  // namespace
}  // namespace spotter::test
