// The spotter command against a real server.

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "clients/cli/drawing/picture_file.h"
#include "tests/e2e/running_server.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class Command : public Process {
 public:
  Command(const std::string& server, const Strings& arguments)
      : Process(SPOTTER_CLI, arguments, {"SPOTTER_SERVER=" + server}) {}

  std::vector<json> JsonLines() const {
    std::vector<json> lines;
    std::istringstream stream(out());
    for (std::string line; std::getline(stream, line);) lines.push_back(json::parse(line));
    return lines;
  }
};

TEST(Cli, PrintsATableAndDrawsTheBoxes) {
  const RunningServer server;
  const TemporaryFolder folder;
  const fs::path out = folder.path() / "out.png";
  Command detect(server.grpc(), {"detect", "--draw", out, SPOTTER_PHOTO});
  ASSERT_EQ(detect.Wait(), 0) << detect.err();
  EXPECT_THAT(detect.out(), AllOf(ContainsRegex(R"(\(512x512\): [0-9]+ objects? in [0-9.]+ ms)"),
                                  ContainsRegex("person +0\\.[0-9]{2}( +[0-9]+){4}\n")));

  const cli::Bitmap photo = Must(cli::DecodeUpright(ReadBytes(SPOTTER_PHOTO)));
  const cli::Bitmap drawn = Must(cli::DecodeUpright(ReadBytes(out)));
  ASSERT_EQ(drawn.pixels.size(), photo.pixels.size());
  size_t changed = 0;
  for (size_t at = 0; at < photo.pixels.size(); ++at) {
    changed += drawn.pixels[at] != photo.pixels[at] ? 1 : 0;
  }
  EXPECT_THAT(changed, AllOf(testing::Gt(1000), testing::Lt(photo.pixels.size() / 5)));
}

TEST(Cli, GoesOnPastBadFiles) {
  const RunningServer server;
  const TemporaryFolder folder;
  WriteBytes(folder.path() / "notes.txt", "no picture");
  Command detect(server.grpc(),
                 {"detect", "--json", "--draw", folder.path() / "drawn", folder.path() / "gone.jpg",
                  folder.path() / "notes.txt", SPOTTER_PHOTO});
  EXPECT_EQ(detect.Wait(), 1);
  EXPECT_THAT(detect.err(), AllOf(HasSubstr("gone.jpg: cannot read"), HasSubstr("notes.txt: ")));
  std::vector<json> lines = detect.JsonLines();
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[0]["error"]["code"], "NOT_FOUND");
  EXPECT_EQ(lines[1]["error"]["code"], "INVALID_ARGUMENT");
  EXPECT_EQ(lines[2]["detections"][0]["label"], "person");
  EXPECT_TRUE(fs::exists(folder.path() / "drawn/astronaut.jpg"));
}

TEST(Cli, PassesItsOptionsOn) {
  const RunningServer server;
  Command detect(server.grpc(), {"detect", "--json", "--model", "builtin", "--min-score", "0",
                                 "--max-overlap-iou", "0.9", "--max-detections", "5", "--label",
                                 "tie", "--label", "teddy bear", SPOTTER_PHOTO});
  ASSERT_EQ(detect.Wait(), 0) << detect.err();
  const json printed = detect.JsonLines().at(0).at("detections");

  v1::DetectRequest request;
  request.set_encoded(ReadBytes(SPOTTER_PHOTO));
  request.mutable_options()->set_min_score(0);
  request.mutable_options()->set_max_overlap_iou(0.9f);
  request.mutable_options()->add_labels("tie");
  request.mutable_options()->add_labels("teddy bear");
  const v1::DetectResponse response = Must(server.client().Detect(request));
  ASSERT_GT(response.detections_size(), 5);
  ASSERT_EQ(printed.size(), 5);
  for (int index = 0; index < 5; ++index) {
    const v1::Detection& detection = response.detections().at(index);
    EXPECT_EQ(printed[index].at("label"), detection.label());
    EXPECT_NEAR(printed[index].at("score"), detection.score(), 1e-5);
    EXPECT_NEAR(printed[index].at("box").at("y_max"), detection.box().y_max(), 0.01);
  }

  Command unknown(server.grpc(), {"detect", "--model", "other", SPOTTER_PHOTO});
  EXPECT_EQ(unknown.Wait(), 1);
  EXPECT_THAT(unknown.err(), HasSubstr("unknown model \"other\""));
}

TEST(Cli, PassesOnItsRegionTilesAndLabelThresholds) {
  const RunningServer server;
  const auto boxes = [&](Strings options) {
    options.insert(options.begin(), {"detect", "--json", SPOTTER_PHOTO, "--min-score", "0.02"});
    Command detect(server.grpc(), options);
    EXPECT_EQ(detect.Wait(), 0) << detect.err();
    return detect.JsonLines().at(0).at("detections");
  };
  const json plain = boxes({});
  EXPECT_EQ(plain.at(0).at("label"), "person");
  EXPECT_NE(boxes({"--label-min-score", "person=1"}).at(0).at("label"), "person");
  EXPECT_LT(boxes({"--class-blind-nms"}).size(), plain.size());
  const json inside = boxes({"--region", "100,50,200,300"});
  EXPECT_FALSE(inside.empty());
  for (const json& found : inside) {
    const json& box = found.at("box");
    EXPECT_TRUE(box["x_min"] >= 100 && box["y_min"] >= 50 && box["x_max"] <= 300 &&
                box["y_max"] <= 350)
        << box;
  }
  const json tiled = boxes({"--tiles"});
  EXPECT_NE(tiled, plain);
  EXPECT_EQ(boxes({"--tile-size", "352"}), tiled);

  Command many(server.grpc(),
               {"detect", SPOTTER_PHOTO, "--tile-size", "32x40", "--tile-overlap", "0.5"});
  EXPECT_EQ(many.Wait(), 1);
  EXPECT_THAT(many.err(), HasSubstr("775 tiles of 32x40"));
}

TEST(Cli, ChoosesAmongSeveralModels) {
  const TemporaryFolder folder;
  const fs::path model = fs::path(SPOTTER_PHOTO).parent_path() / "../../models/builtin.onnx";
  WriteBytes(folder.path() / "models.yaml",
             absl::StrCat("models:\n  - {name: door, file: ", model.string(),
                          "}\n  - {name: yard, file: ", model.string(), "}\n"));
  const RunningServer server({"--config", folder.path() / "models.yaml"});
  for (const auto& [asked, used] : {std::pair("", "door"), {"yard", "yard"}}) {
    Command detect(server.grpc(), {"detect", "--json", "--model", asked, SPOTTER_PHOTO});
    ASSERT_EQ(detect.Wait(), 0) << detect.err();
    EXPECT_EQ(detect.JsonLines().at(0).at("model"), used);
  }
  Command models(server.grpc(), {"models"});
  ASSERT_EQ(models.Wait(), 0) << models.err();
  EXPECT_THAT(models.out(), ContainsRegex("^door: spotter, 352x352.*\nyard: "));
}

TEST(Cli, ReportsOrAwaitsAServerThatIsDown) {
  LoopbackSocket reservation;
  const std::string address = reservation.ReserveAddress();
  Command patient(address, {"models", "--wait", "120"});
  for (const char* wait : {"0", "0.2"}) {
    Command hasty(address, {"detect", "--wait", wait, SPOTTER_PHOTO});
    EXPECT_EQ(hasty.Wait(), 3);
    EXPECT_THAT(hasty.err(), HasSubstr("cannot reach a Spotter server at " + address));
  }
  const RunningServer server({"--grpc", address});
  EXPECT_EQ(patient.Wait(), 0);
  EXPECT_THAT(patient.out(), AllOf(HasSubstr("builtin: "), HasSubstr("person, ")));
}

TEST(Cli, RefusesWrongArgumentsBeforeItConnects) {
  LoopbackSocket reservation;
  const std::string address = reservation.ReserveAddress();
  for (const Strings& arguments :
       std::vector<Strings>{{},
                            {"detect"},
                            {"detect", "a", "--min-score", "nan"},
                            {"detect", "a", "--max-overlap-iou", "45"},
                            {"detect", "a", "--max-detections", "-1"},
                            {"detect", "a", "--draw", ""},
                            {"detect", "a", "--region", "1,2,3"},
                            {"detect", "a", "--region", "-1,2,3,4"},
                            {"detect", "a", "--tile-size", "1x2x3"},
                            {"detect", "a", "--label-min-score", "dog"},
                            {"detect", "a", "--label-min-score", "dog=2"},
                            {"eval", "--coco", "a.json"},
                            {"detect", "a", "b", "--draw", "out.png"}}) {
    EXPECT_EQ(Command(address, arguments).Wait(), 2) << testing::PrintToString(arguments);
  }
  Command help(address, {"detect", "--help"});
  EXPECT_EQ(help.Wait(), 0);
  EXPECT_THAT(help.out(), HasSubstr("Examples:"));
}

// Annotates the astronaut where the server sees her.
class CliEval : public testing::Test {
 protected:
  CliEval() {
    fs::copy(SPOTTER_PHOTO, Path("a.jpg"));
    v1::DetectRequest request;
    request.set_encoded(ReadBytes(SPOTTER_PHOTO));
    const v1::Box box = Must(server_.client().Detect(request)).detections().at(0).box();
    const json bbox = {box.x_min(), box.y_min(), box.x_max() - box.x_min(),
                       box.y_max() - box.y_min()};
    dataset_ = {{"images", {{{"id", 5}, {"file_name", "a.jpg"}, {"width", 512}, {"height", 512}}}},
                {"categories", {{{"id", 8}, {"name", "helmet"}}, {{"id", 9}, {"name", "Person"}}}},
                {"annotations", {{{"image_id", 5}, {"category_id", 9}, {"bbox", bbox}}}}};
  }

  fs::path Path(const char* name) const { return folder_.path() / name; }
  json& dataset() { return dataset_; }

  Command Eval(Strings options = {}) const {
    WriteBytes(Path("coco.json"), dataset_.dump());
    options.insert(options.begin(), {"eval", "--coco", Path("coco.json"), "--images", Path("")});
    return {server_.grpc(), options};
  }

 private:
  RunningServer server_;
  TemporaryFolder folder_;
  json dataset_;
};

TEST_F(CliEval, MeasuresApAndSavesTheBoxes) {
  Command eval = Eval({"--json", "--save", Path("boxes.json")});
  ASSERT_EQ(eval.Wait(), 0) << eval.err();
  EXPECT_EQ(eval.err(), "") << "the progress bar is for terminals";
  const json report = eval.JsonLines().at(0);
  EXPECT_EQ(report.at("ap"), 100);
  EXPECT_EQ(report.at("ap_small"), nullptr);
  const json boxes = json::parse(ReadBytes(Path("boxes.json")));
  EXPECT_EQ(boxes.size(), report.at("detections"));
  EXPECT_EQ(boxes.at(0).at("category_id"), 9);
  EXPECT_LT(boxes.back().at("score"), 0.25) << "unlikely boxes count too";
}

TEST_F(CliEval, WarnsOfWhatLowersTheAp) {
  dataset()["annotations"].push_back({{"image_id", 5}, {"category_id", 8}, {"bbox", {1, 1, 9, 9}}});
  dataset()["images"][0]["width"] = 1024;
  Command eval = Eval({"--per-category"});
  ASSERT_EQ(eval.Wait(), 0) << eval.err();
  EXPECT_THAT(eval.out(), AllOf(HasSubstr(" 50.0  AP\n"), HasSubstr("100.0  Person\n")));
  EXPECT_THAT(eval.err(), AllOf(HasSubstr("scores 0: helmet"), HasSubstr("a.jpg, differ in size")));
}

TEST_F(CliEval, GivesNoApUnlessAllOfItIsMeasured) {
  const auto error = [&](const Strings& options = {}) {
    Command eval = Eval(options);
    EXPECT_EQ(eval.Wait(), 1);
    EXPECT_EQ(eval.out(), "");
    return eval.err();
  };
  EXPECT_THAT(error({"--model", "other"}), HasSubstr("the server has: builtin"));
  EXPECT_THAT(error({"--save", Path("coco.json")}), HasSubstr("would overwrite"));
  dataset()["images"].push_back({{"id", 6}, {"file_name", "b.jpg"}});
  EXPECT_THAT(error(), HasSubstr("lacks 1 of the 2 pictures, such as b.jpg"));
  WriteBytes(Path("b.jpg"), "no picture");
  EXPECT_THAT(error(), HasSubstr("b.jpg: "));
  dataset()["categories"][1]["name"] = "astronaut";
  EXPECT_THAT(error(), HasSubstr("none of the categories (astronaut)"));
}

class CliWithPictures : public WithTestData {};

TEST_F(CliWithPictures, DrawsEveryFormatAtTheSizeThatTheServerSaw) {
  const RunningServer server;
  const TemporaryFolder folder;
  Strings arguments = {"detect", "--json", "--draw", folder.path()};
  for (const char* kind : {"exif", "jpeg", "png", "webp"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(DataPath("formats") / kind)) {
      const fs::path& file = entry.path();
      // PngSuite's basic files stand for the rest.
      const bool rare = file.extension() == ".png" && !file.stem().string().starts_with("basi");
      if (!rare && !file.stem().string().starts_with("animated")) arguments.push_back(file);
    }
  }
  Command detect(server.grpc(), arguments);
  ASSERT_EQ(detect.Wait(), 0) << detect.err();
  const std::vector<json> lines = detect.JsonLines();
  EXPECT_GT(lines.size(), 20);
  for (const json& line : lines) {
    const cli::Bitmap drawn = Must(cli::DecodeUpright(ReadBytes(line.at("drawn"))));
    EXPECT_EQ(drawn.width, line.at("image_width")) << line;
    EXPECT_EQ(drawn.height, line.at("image_height")) << line;
  }
}

}  // namespace
}  // namespace spotter::test
