#include <iostream>

#include <absl/strings/numbers.h>
#include <CLI/CLI.hpp>

#include "engine/tools/commands.h"
#include "engine/tools/report.h"
#include "kernels/cpu/cores.h"

namespace spotter::tools {
namespace {

constexpr int kUsageError = 2;

struct Arguments {
  DetectorOptions model;
  int threads = cpu::AvailableCores();
  std::string max_isa;
  InspectOptions inspect;
  RunOptions run;
  BenchOptions bench;
  QuantizeOptions quantize;
};

// CLI::Range lets NaN through.
CLI::Validator Between(double low, double high) {
  const auto check = [=](const std::string& text) {
    double value = 0;
    const bool valid = absl::SimpleAtod(text, &value) && value >= low && value <= high;
    return valid ? "" : absl::StrCat(text, " is not a number from ", low, " to ", high);
  };
  return {check, ""};
}

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& description,
                     const std::string& example, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.footer(absl::StrCat("Example:\n  spotter-model ", name, " ", example));
  command.add_option("model", arguments.model.model, "The ONNX file")->required();
  command.add_option("--max-isa", arguments.max_isa,
                     "Go no further than baseline, sse4, avx2, avx512 or neon");
  return command;
}

void AddThreads(CLI::App& command, Arguments& arguments) {
  command.add_option("--threads", arguments.threads, "Threads to compute on")
      ->check(Between(1, 1024))
      ->capture_default_str();
}

void AddDevice(CLI::App& command, bool& on_device) {
  command
      .add_option_function<std::string>(
          "--device", [&](const std::string& name) { on_device = name == "opencl"; },
          "Where to compute; by default on the CPU")
      ->check(CLI::IsMember({"cpu", "opencl"}));
}

void AddDescription(CLI::App& command, DetectorOptions& model) {
  command.add_option("--family", model.family, "The model's family, as for the server");
  command.add_option("--config", model.config, "Its YAML description, as for the server");
  command.add_option("--labels", model.labels, "Its label file, as for the server");
}

void AddInspect(CLI::App& app, Arguments& arguments) {
  CLI::App& command = AddCommand(app, "inspect", "Say what a model is, and how it would be served",
                                 "yolov8n.onnx", arguments);
  AddDescription(command, arguments.model);
  command.add_flag("--json", arguments.inspect.json, "Print one JSON object");
}

void AddRun(CLI::App& app, Arguments& arguments) {
  CLI::App& command = AddCommand(app, "run", "Run a network on ONNX TensorProto files",
                                 "net.onnx --input input_0.pb --output-dir out", arguments);
  AddThreads(command, arguments);
  AddDevice(command, arguments.run.on_device);
  command.add_option("--input", arguments.run.inputs, "One file per input, in the model's order");
  command
      .add_option("--output-dir", arguments.run.output_dir, "Gets output_0.pb, output_1.pb, ...")
      ->required();
}

void AddBench(CLI::App& app, Arguments& arguments) {
  CLI::App& command = AddCommand(app, "bench", "Time the whole graph at its full input size",
                                 "yolox_nano.onnx --threads 1 --profile", arguments);
  BenchOptions& options = arguments.bench;
  AddThreads(command, arguments);
  AddDevice(command, options.on_device);
  command.add_option("--input-shape", options.input_shape, "Such as 1,3,320,320")
      ->delimiter(',')
      ->check(Between(1, kMaxElements));
  command
      .add_option("--frame", options.frame, "Time a raw RGB frame to its boxes, such as 640x480")
      ->delimiter('x')
      ->expected(2)
      ->check(Between(1, kMaxElements))
      ->excludes("--input-shape");
  command.add_option("--seconds", options.seconds, "How long to run")
      ->check(Between(0, 3600))
      ->capture_default_str();
  command.add_flag("--exact", arguments.model.exact, "Compute in f32, as the server does with it");
  command.add_flag("--profile", options.profile, "Give each layer's time and share of the ceiling");
  command.add_flag("--json", options.json, "Print one JSON object");
}

void AddQuantize(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      AddCommand(app, "quantize", "Make an int8 version of a detector, and check it",
                 "yolov8n.onnx --images photos/ -o yolov8n_int8.onnx", arguments);
  QuantizeOptions& options = arguments.quantize;
  AddThreads(command, arguments);
  AddDescription(command, arguments.model);
  command.add_option("--images", options.method.images, "A folder of typical pictures")->required();
  command.add_option("-o,--output", options.output, "The new file; by default ./<name>_int8.onnx");
  command.add_option("--max-images", options.method.max_images, "Use no more of the pictures")
      ->check(Between(1, 10'000))
      ->capture_default_str();
  command
      .add_option("--min-agreement", options.method.min_agreement,
                  "How alike the detections must stay, from 0.5 to 1")
      ->check(Between(0.5, 1))
      ->capture_default_str();
  command.add_flag("--json", options.json, "Print one JSON object");
}

absl::Status Execute(const std::string& command, Arguments arguments) {
  SPOTTER_ASSIGN_OR_RETURN(arguments.model.isa, cpu::BestIsaUpTo(arguments.max_isa));
  if (command == "inspect") return Inspect(arguments.model, arguments.inspect);
  cpu::ThreadPool pool(arguments.threads);
  if (command == "bench") return Bench(arguments.model, arguments.bench, pool);
  // What these two write must not depend on the CPU.
  if (command == "run") {
    arguments.model.exact = true;
    return RunNetwork(arguments.model, arguments.run, pool);
  }
  arguments.model.in_f32 = true;
  return Quantize(arguments.model, arguments.quantize, pool);
}

int Main(int argc, char** argv) {
  CLI::App app("Inspects, runs, times and quantizes ONNX models, with no server.", "spotter-model");
  app.set_version_flag("--version", "spotter-model " SPOTTER_VERSION);
  app.require_subcommand(1);
  Arguments arguments;
  for (const auto add : {AddInspect, AddRun, AddBench, AddQuantize}) add(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  absl::Status status = Execute(app.get_subcommands()[0]->get_name(), arguments);
  if (!std::cout.flush()) status.Update(absl::DataLossError("cannot write the results"));
  if (!status.ok()) PrintMessage(status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace spotter::tools

// NOLINTNEXTLINE(bugprone-exception-escape): only a faulty option table throws.
int main(int argc, char** argv) { return spotter::tools::Main(argc, argv); }
