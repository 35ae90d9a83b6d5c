#include <iostream>

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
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
}

void AddDetectOptions(CLI::App& command, DetectArguments& arguments) {
  command.add_option("FILE", arguments.files, "JPEG or PNG pictures")->required()->type_name("");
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
