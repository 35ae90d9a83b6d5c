#include <iostream>

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <CLI/CLI.hpp>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/report.h"

namespace spotter::cli {
namespace {

constexpr char kOverview[] = R"(Examples:
  spotter detect photo.jpg
  spotter eval --coco instances.json --images val/
  spotter models --server camera-box:50051

Exit codes: 0 success, 1 a file failed, 2 wrong arguments, 3 the server cannot be reached.)";

constexpr char kDetectExamples[] = R"(Examples:
  spotter detect photo.jpg --draw boxes.png
  spotter detect *.jpg --label person --label dog --min-score 0.5
  spotter detect street-4k.jpg --tiles --region 0,800,3840,1360
  spotter detect *.jpg --json --draw drawn/ > boxes.jsonl)";

constexpr char kEvalExamples[] = R"(Examples:
  spotter eval --coco instances_val2017.json --images val2017/
  spotter eval --coco test.json --images test/ --model helmets --per-category)";

constexpr char kModelsExamples[] = R"(Examples:
  spotter models
  spotter models --json --wait 10)";

constexpr double kDay = 24 * 60 * 60;

// CLI::Range lets NaN through.
CLI::Validator Between(double low, double high) {
  const auto check = [=](const std::string& text) {
    double value = 0;
    const bool valid = absl::SimpleAtod(text, &value) && value >= low && value <= high;
    return valid ? "" : absl::StrCat(text, " is not a number from ", low, " to ", high);
  };
  return {check, ""};
}

void AddCommonOptions(CLI::App& command, CommonArguments& common) {
  command.add_option("--server", common.server, "The server's gRPC address")
      ->type_name("HOST:PORT")
      ->envname("SPOTTER_SERVER")
      ->capture_default_str();
  command.add_option("--wait", common.wait_seconds, "Wait this long for the server to come up")
      ->type_name("SECONDS")
      ->check(Between(0, kDay));
  command.add_option("--timeout", common.timeout_seconds, "Give up on a call after this long")
      ->type_name("SECONDS")
      ->check(Between(0.001, kDay))
      ->capture_default_str();
  command.add_flag("--json", common.json, "Print one line of JSON for each result");

  const auto add_file = [&](const char* name, const char* variable, std::string& file,
                            const char* help) {
    return command.add_option(name, file, help)->type_name("FILE")->envname(variable);
  };
  add_file("--token-file", "SPOTTER_TOKEN_FILE", common.token_file,
           "The server's token. SPOTTER_TOKEN may hold it instead");
  command.add_flag("--tls", common.tls, "Use TLS, and trust what the system trusts");
  add_file("--tls-ca", "SPOTTER_TLS_CA", common.tls_ca, "Use TLS, and trust this PEM certificate");
  CLI::Option* certificate = add_file("--tls-cert", "SPOTTER_CLIENT_CERT", common.tls_cert,
                                      "Use TLS, and show the server this PEM certificate");
  CLI::Option* key = add_file("--tls-key", "SPOTTER_CLIENT_KEY", common.tls_key, "Its PEM key");
  certificate->needs(key);
  key->needs(certificate);
}

// Empty unless `text` is nothing but whole numbers between separators.
std::vector<uint32_t> SplitNumbers(const std::string& text, char separator) {
  std::vector<uint32_t> numbers;
  for (const absl::string_view piece : absl::StrSplit(text, separator)) {
    if (!absl::SimpleAtoi(piece, &numbers.emplace_back())) return {};
  }
  return numbers;
}

void SetLabelMinScore(const std::string& text, v1::DetectOptions& options) {
  const size_t sign = text.rfind('=');  // A label may have one too.
  float score = 0;
  if (sign == text.npos || !absl::SimpleAtof(text.substr(sign + 1), &score) ||
      !(score >= 0 && score <= 1)) {
    throw CLI::ValidationError("--label-min-score",
                               text + " is not a label, = and a number from 0 to 1");
  }
  (*options.mutable_label_min_scores())[text.substr(0, sign)] = score;
}

void SetRegion(const std::string& text, v1::Region& region) {
  const std::vector<uint32_t> numbers = SplitNumbers(text, ',');
  if (numbers.size() != 4)
    throw CLI::ValidationError("--region", text + " is not X,Y,WIDTH,HEIGHT");
  region.set_x(numbers[0]);
  region.set_y(numbers[1]);
  region.set_width(numbers[2]);
  region.set_height(numbers[3]);
}

void SetTileSize(const std::string& text, v1::Tiling& tiling) {
  const std::vector<uint32_t> sides = SplitNumbers(text, 'x');
  if (sides.empty() || sides.size() > 2)
    throw CLI::ValidationError("--tile-size", text + " is not one number, or WIDTHxHEIGHT");
  tiling.set_width(sides.front());
  tiling.set_height(sides.back());
}

void AddWindowOptions(CLI::App& command, v1::DetectOptions* options) {
  command
      .add_option_function<std::string>(
          "--region", [=](const std::string& text) { SetRegion(text, *options->mutable_region()); },
          "Look only at this part of the upright picture, in pixels")
      ->type_name("X,Y,W,H");
  command.add_flag_callback(
      "--tiles", [=] { options->mutable_tiling(); },
      "Also look at overlapping tiles, for small objects in large pictures");
  command
      .add_option_function<std::string>(
          "--tile-size",
          [=](const std::string& text) { SetTileSize(text, *options->mutable_tiling()); },
          "Use tiles of so many pixels, not of the model's input size")
      ->type_name("N|WxH");
  command
      .add_option_function<float>(
          "--tile-overlap", [=](float value) { options->mutable_tiling()->set_overlap(value); },
          "Use tiles that share this much of a side, not 0.2")
      ->type_name("0.05..0.5")
      ->check(Between(0, 1));
}

void AddRequestOptions(CLI::App& command, v1::DetectRequest& request) {
  command.add_option("--model", *request.mutable_model(), "The model to use")->type_name("NAME");

  v1::DetectOptions* options = request.mutable_options();
  command
      .add_option_function<float>(
          "--min-score", [=](float value) { options->set_min_score(value); }, "Drop weaker boxes")
      ->type_name("0..1")
      ->check(Between(0, 1));
  command
      .add_option_function<float>(
          "--max-overlap-iou", [=](float value) { options->set_max_overlap_iou(value); },
          "Of two boxes of one class that overlap by more, drop the weaker")
      ->type_name("0..1")
      ->check(Between(0, 1));
  command
      .add_option_function<uint32_t>(
          "--max-detections", [=](uint32_t value) { options->set_max_detections(value); },
          "Keep only the strongest N")
      ->type_name("N")
      ->check(Between(1, 1e6));
  command
      .add_option_function<std::vector<std::string>>(
          "--label-min-score",
          [=](const std::vector<std::string>& texts) {
            for (const std::string& text : texts) SetLabelMinScore(text, *options);
          },
          "One label's own --min-score; may be repeated")
      ->type_name("NAME=0..1")
      ->allow_extra_args(false);
  command.add_flag_callback(
      "--class-blind-nms", [=] { options->set_class_blind_nms(true); },
      "Drop the weaker of two overlapping boxes even if their classes differ");
  AddWindowOptions(command, options);
}

void AddDetectOptions(CLI::App& command, DetectArguments& arguments) {
  command.add_option("FILE", arguments.files, "JPEG, PNG or WebP pictures")
      ->required()
      ->type_name("");
  command
      .add_option("--draw", arguments.draw,
                  "Draw the boxes into a .jpg or .png file, or a folder for several files")
      ->type_name("OUT")
      ->check([](const std::string& name) { return name.empty() ? "the name is empty" : ""; });
  AddRequestOptions(command, arguments.request);
  v1::DetectOptions* options = arguments.request.mutable_options();
  command
      .add_option_function<std::vector<std::string>>(
          "--label",
          [=](const std::vector<std::string>& labels) {
            options->mutable_labels()->Add(labels.begin(), labels.end());
          },
          "Report only this label; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
}

void AddEvalOptions(CLI::App& command, EvalArguments& arguments) {
  command.add_option("--coco", arguments.coco, "The annotations, in COCO's JSON format")
      ->required()
      ->type_name("FILE");
  command.add_option("--images", arguments.images, "The folder of the pictures that it lists")
      ->required()
      ->type_name("DIR");
  command.add_option("--save", arguments.save, "Also write the boxes, as a COCO results file")
      ->type_name("FILE");
  command.add_flag("--per-category", arguments.per_category, "Also print each category's AP");
  AddRequestOptions(command, arguments.request);
  // AP rewards even unlikely boxes, so it is not measured at the server's defaults.
  command.get_option("--min-score")->default_str("0.01")->force_callback();
  command.get_option("--max-overlap-iou")->default_str("0.65")->force_callback();
  command.get_option("--max-detections")->default_str("100")->force_callback();
}

ExitCode Main(int argc, char** argv) {
  CLI::App app("Finds objects in pictures, through a Spotter server.", "spotter");
  app.set_version_flag("--version", "spotter " SPOTTER_VERSION);
  app.require_subcommand(1);
  CommonArguments common;
  DetectArguments detect_arguments;
  CLI::App* detect = app.add_subcommand("detect", "Find the objects in picture files");
  AddDetectOptions(*detect->footer(kDetectExamples), detect_arguments);
  AddCommonOptions(*detect, common);
  EvalArguments eval_arguments;
  CLI::App* eval = app.add_subcommand("eval", "Measure a model's COCO AP on annotated pictures");
  AddEvalOptions(*eval->footer(kEvalExamples), eval_arguments);
  AddCommonOptions(*eval, common);
  CLI::App* models = app.add_subcommand("models", "List the server's models and their labels");
  AddCommonOptions(*models->footer(kModelsExamples), common);
  app.footer(kOverview);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::kSuccess : ExitCode::kUsage;
  }
  const ExitCode code = detect->parsed() ? RunDetect(common, detect_arguments)
                        : eval->parsed() ? RunEval(common, eval_arguments)
                                         : RunModels(common);
  if (std::cout.flush()) return code;
  PrintError("cannot write the results");
  return ExitCode::kFailure;
}

}  // namespace
}  // namespace spotter::cli

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws if the options are declared wrongly.
int main(int argc, char** argv) { return static_cast<int>(spotter::cli::Main(argc, argv)); }
