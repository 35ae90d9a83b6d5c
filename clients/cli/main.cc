#include <cmath>
#include <iostream>
#include <map>
#include <span>

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/synchronization/mutex.h>
#include <CLI/CLI.hpp>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/report.h"
#include "clients/cli/video/address.h"
#include "clients/cli/video/loader.h"

namespace spotter::cli {
namespace {

constexpr char kOverview[] = R"(Examples:
  spotter detect photo.jpg
  spotter stream clip.mp4 --draw boxes.mp4
  spotter load photo.jpg --cameras 4 --fps 15
  spotter eval --coco instances.json --images val/
  spotter models --server camera-box:50051

Exit codes: 0 success, 1 a file or source failed, 2 wrong arguments,
3 the server cannot be reached, 4 a load test missed an objective.)";

constexpr char kDetectExamples[] = R"(Examples:
  spotter detect photo.jpg --draw boxes.png
  spotter detect *.jpg --label person --label dog --min-score 0.5
  spotter detect street-4k.jpg --tiles --region 0,800,3840,1360
  spotter detect photos/ --json --draw drawn/ > boxes.jsonl)";

constexpr char kStreamExamples[] = R"(Examples:
  spotter stream clip.mp4 --draw boxes.mp4 > boxes.jsonl
  spotter stream /dev/video0 --label person
  SPOTTER_SOURCE=rtsp://user:password@camera/stream spotter stream --name door --json

A recording has every frame looked at. A camera's frames are skipped when they would be late.
Unless standard output is a terminal, it gets a line of JSON for each frame.)";

constexpr char kLoadExamples[] = R"(Examples:
  spotter load photo.jpg --concurrency 4
  spotter load photos/ --rate 20,40,80 --report ramp.html
  spotter load photo.jpg --cameras 4 --fps 15 --max-p99-ms 100 --json
  spotter load photo.jpg --find-capacity --fps 15 --max-p99-ms 100

A list makes one step for each entry. If an objective is missed, the exit code is 4.)";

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
  command
      .add_option("--retry", common.retry_seconds, "Try a server that is lost again for this long")
      ->type_name("SECONDS")
      ->check(Between(0, kDay))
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
  if (sign == text.npos || !absl::SimpleAtof(text.substr(sign + 1), &score) || std::isnan(score) ||
      score < 0 || score > 1) {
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

void AddLabelOption(CLI::App& command, v1::DetectOptions* options) {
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

void AddPictures(CLI::App& command, std::vector<std::string>& files) {
  command.add_option("PICTURE", files, "Picture files, or folders of them")
      ->required()
      ->type_name("");
}

void AddDetectOptions(CLI::App& command, DetectArguments& arguments) {
  AddPictures(command, arguments.files);
  command
      .add_option("--draw", arguments.draw,
                  "Draw the boxes into a .jpg or .png file, or a folder for several files")
      ->type_name("OUT")
      ->check([](const std::string& name) { return name.empty() ? "the name is empty" : ""; });
  AddRequestOptions(command, arguments.request);
  AddLabelOption(command, arguments.request.mutable_options());
}

void AddStreamOptions(CLI::App& command, StreamArguments& arguments) {
  command
      .add_option("SOURCE", arguments.source,
                  "A video file, /dev/videoN, or an rtsp:// or http:// address")
      ->envname("SPOTTER_SOURCE")
      ->required()
      ->type_name("");
  command
      .add_option("--draw", arguments.draw,
                  "Write the frames with their boxes to a .mp4, .mkv or .avi file")
      ->type_name("OUT");
  command
      .add_option("--name", arguments.name,
                  "The camera's name, in results and the server's metrics")
      ->type_name("NAME");
  command.add_option("--max-frames", arguments.max_frames, "Stop after sending N frames")
      ->type_name("N")
      ->check(Between(1, 1e15));
  CLI::Option* raw =
      command.add_flag("--raw", arguments.raw, "Send pixels, as is usual on loopback");
  command.add_flag("--jpeg", arguments.jpeg, "Send JPEG, as is usual over a network")
      ->excludes(raw);
  AddRequestOptions(command, arguments.request);
  AddLabelOption(command, arguments.request.mutable_options());
}

void AddObjectives(CLI::App& command, load::Objectives& objectives) {
  const auto add = [&](const char* name, const char* unit, double most,
                       std::optional<double>* value, const char* help) {
    command.add_option_function<double>(
               name, [=](double limit) { *value = limit; }, help)
        ->type_name(unit)
        ->check(Between(0, most))
        ->group("Objectives")
        ->take_last();
  };
  add("--max-p99-ms", "MS", 1e3 * kDay, &objectives.max_p99_ms, "The 99th percentile of latency");
  add("--min-throughput", "N", 1e9, &objectives.min_throughput, "Results a second");
  add("--max-errors", "PERCENT", 100, &objectives.max_error_percent,
      "Of requests; 0 if only other objectives are stated");
  add("--max-skips", "PERCENT", 100, &objectives.max_skip_percent,
      "Of frames; 1 if only other objectives are stated");
}

void AddLoadOptions(CLI::App& command, LoadArguments& arguments) {
  AddPictures(command, arguments.files);
  const auto add_list = [&](const char* name, auto& list, double least, double most,
                            const char* help) {
    return command.add_option(name, list, help)
        ->type_name("N,...")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(Between(least, most));
  };
  CLI::Option* closed =
      add_list("--concurrency", arguments.concurrency, 1, 1000,
               "Closed loop: callers that each wait for their reply; 1 by default");
  CLI::Option* open =
      add_list("--rate", arguments.rate, 0.001, 1e5, "Open loop: calls a second")->excludes(closed);
  CLI::Option* cameras = add_list("--cameras", arguments.cameras, 1, 10'000, "Open loop: streams")
                             ->excludes(closed, open);
  CLI::Option* capacity = command
                              .add_flag("--find-capacity", arguments.find_capacity,
                                        "Find the most cameras that meet the objectives")
                              ->excludes(closed, open, cameras);
  // The last value wins, so that a script's user can overrule it.
  const auto add_number = [&](const char* name, const char* unit, auto& number, double least,
                              double most, const char* help) {
    command.add_option(name, number, help)
        ->type_name(unit)
        ->check(Between(least, most))
        ->capture_default_str()
        ->take_last();
  };
  add_number("--fps", "N", arguments.fps, 0.001, 1000, "Each camera's frames a second");
  add_number("--duration", "SECONDS", arguments.seconds, 0.01, 365 * kDay,
             "Measure each step for this long");
  add_number("--warmup", "SECONDS", arguments.warmup_seconds, 0, kDay,
             "First run each step for this long");
  add_number("--connections", "N", arguments.connections, 1, 256,
             "Connections to each server address");
  command.add_option("--report", arguments.report, "Write an HTML page with plots")
      ->type_name("FILE")
      ->take_last();
  AddObjectives(command, arguments.objectives);
  capacity->needs(command.get_option("--max-p99-ms"))
      ->excludes(command.get_option("--min-throughput"));
  command.callback([=, &command] {
    if (command.count("--fps") > 0 && cameras->empty() && capacity->empty())
      throw CLI::RequiresError("--fps", "--cameras or --find-capacity");
  });
  AddRequestOptions(command, arguments.request);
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

// A camera's address in the wrong place must not be quoted whole.
std::string UsageError(const CLI::Error& error, std::span<char*> arguments) {
  std::vector<std::pair<std::string, std::string>> censored;
  for (const std::string argument : arguments) {
    // Of --option=ADDRESS, the value may be quoted alone.
    const std::string value =
        argument.substr(argument.starts_with("--") ? argument.find('=') + 1 : 0);
    if (const std::string shown = video::WithoutSecrets(value); shown != value)
      censored.emplace_back(value, shown);
  }
  return absl::StrCat("spotter: ", Printable(absl::StrReplaceAll(error.what(), censored)),
                      "\nRun with --help for more information.\n");
}

ExitCode Main(int argc, char** argv) {
  video::PrepareEnvironment();
  // Debian builds Abseil with this on, and it costs each call time.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  CLI::App app("Finds objects in pictures and video, through a Spotter server.", "spotter");
  app.failure_message([&](const CLI::App*, const CLI::Error& error) {
    return UsageError(error, std::span(argv, argc));
  });
  app.set_version_flag("--version", "spotter " SPOTTER_VERSION);
  app.require_subcommand(1);
  // Each has its own variables: CLI11 reads the environment even for the commands that are not
  // chosen, and that would overrule the command line.
  std::map<std::string, CommonArguments> common_of;
  const auto add = [&](const char* name, const char* help, const char* examples) -> CLI::App& {
    return *app.add_subcommand(name, help)->footer(examples);
  };
  DetectArguments detect;
  AddDetectOptions(add("detect", "Find the objects in picture files", kDetectExamples), detect);
  StreamArguments stream;
  AddStreamOptions(
      add("stream", "Find the objects in a video or a camera's frames", kStreamExamples), stream);
  LoadArguments load;
  AddLoadOptions(add("load", "Measure the server's latency and capacity", kLoadExamples), load);
  EvalArguments eval;
  AddEvalOptions(add("eval", "Measure a model's COCO AP on annotated pictures", kEvalExamples),
                 eval);
  add("models", "List the server's models and their labels", kModelsExamples);
  for (CLI::App* command : app.get_subcommands(nullptr))
    AddCommonOptions(*command, common_of[command->get_name()]);
  app.footer(kOverview);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::kSuccess : ExitCode::kUsage;
  }
  const std::string name = app.get_subcommands().front()->get_name();
  const CommonArguments& common = common_of[name];
  const ExitCode code = name == "detect"   ? RunDetect(common, detect)
                        : name == "stream" ? RunStream(common, stream)
                        : name == "load"   ? RunLoad(common, load)
                        : name == "eval"   ? RunEval(common, eval)
                                           : RunModels(common);
  if (std::cout.flush()) return code;
  PrintError("cannot write the results");
  return ExitCode::kFailure;
}

}  // namespace
}  // namespace spotter::cli

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws if the options are declared wrongly.
int main(int argc, char** argv) { return static_cast<int>(spotter::cli::Main(argc, argv)); }
