#include <iostream>

#include <CLI/CLI.hpp>

#include "engine/onnx/file.h"
#include "engine/tools/commands.h"

namespace spotter::tools {
namespace {

constexpr int kUsageError = 2;

struct NetworkOptions {
  std::filesystem::path model;
  int threads = cpu::AvailableCores();
  std::string max_isa;
};

CLI::App* AddCommand(CLI::App& app, const std::string& name, const std::string& description,
                     NetworkOptions& options) {
  CLI::App* command = app.add_subcommand(name, description);
  command->add_option("model", options.model, "The ONNX file")->required();
  command->add_option("--threads", options.threads, "Threads to compute on")
      ->check(CLI::Range(1, 1024))
      ->capture_default_str();
  command->add_option("--max-isa", options.max_isa,
                      "Go no further than baseline, sse4, avx2, avx512 or neon");
  return command;
}

absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const std::filesystem::path& path,
                                                     cpu::Isa isa) {
  SPOTTER_ASSIGN_OR_RETURN(const std::string bytes, ReadOnnxFile(path));
  return Network::FromOnnx(bytes, isa);
}

template <typename Options>
absl::Status Execute(absl::Status (*command)(const Network&, cpu::Context&, const Options&),
                     const NetworkOptions& network_options, const Options& options) {
  SPOTTER_ASSIGN_OR_RETURN(const cpu::Isa isa, cpu::BestIsaUpTo(network_options.max_isa));
  const auto network = LoadNetwork(network_options.model, isa);
  SPOTTER_RETURN_IF_ERROR(Within(network_options.model.string(), network.status()));
  cpu::ThreadPool pool(network_options.threads);
  cpu::Context context(&pool);
  return command(**network, context, options);
}

int Main(int argc, char** argv) {
  CLI::App app("Runs and times ONNX networks on Spotter's engine, with no server.",
               "spotter-model");
  app.set_version_flag("--version", SPOTTER_VERSION);
  app.require_subcommand(1);
  NetworkOptions network;

  RunOptions run_options;
  CLI::App* run = AddCommand(app, "run", "Run a network on ONNX TensorProto files", network);
  run->add_option("--input", run_options.inputs, "One file per input, in the model's order");
  run->add_option("--output-dir", run_options.output_dir, "Gets output_0.pb, output_1.pb, ...")
      ->required();
  run->footer("Example:\n  spotter-model run net.onnx --input input_0.pb --output-dir out");

  BenchOptions bench_options;
  CLI::App* bench =
      AddCommand(app, "bench", "Time the whole graph at its full input size", network);
  bench->add_option("--input-shape", bench_options.input_shape, "Such as 1,3,320,320")
      ->delimiter(',');
  bench->add_option("--seconds", bench_options.seconds, "How long to run")
      ->check(CLI::Range(0.0, 3600.0))
      ->capture_default_str();
  bench->add_flag("--json", bench_options.json, "Print one JSON object");
  bench->footer("Example:\n  spotter-model bench yolox_nano.onnx --threads 1 --json");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  const absl::Status status = run->parsed() ? Execute(RunNetwork, network, run_options)
                                            : Execute(Bench, network, bench_options);
  if (!status.ok()) std::cerr << "spotter-model: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace spotter::tools

// NOLINTNEXTLINE(bugprone-exception-escape): only a faulty option table throws.
int main(int argc, char** argv) { return spotter::tools::Main(argc, argv); }
