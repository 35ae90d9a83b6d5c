#include "server/flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <CLI/CLI.hpp>

#include "proto/limits.h"

namespace spotter::server {
namespace {

constexpr int kUsageError = 2;
constexpr std::string_view kModelFlag = "--model";

constexpr char kExamples[] = R"(Examples:
  spotter-server
  spotter-server --model yolox_nano.onnx --threads 2
  spotter-server --model yolov8n.onnx --model parts.onnx --labels parts.txt
  spotter-server --config models.yaml
  SPOTTER_GRPC=0.0.0.0:50051 spotter-server)";

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, char** argv) {
  Flags flags;
  CLI::App app("Serves object detection over gRPC.", "spotter-server");
  app.footer(kExamples);
  app.set_version_flag("--version", "spotter-server " SPOTTER_VERSION);
  app.option_defaults()->always_capture_default()->take_last();
  // These are taken in their order, since each belongs to the --model before it.
  const auto add_for_model = [&](const char* name, const char* type, auto field, const char* help) {
    const auto take = [&flags, field, name](const std::string& value) {
      if (name == kModelFlag && !flags.models.back().model.empty()) flags.models.emplace_back();
      flags.models.back().*field = value;
    };
    return app.add_option_function<std::string>(name, take, help)
        ->type_name(type)
        ->trigger_on_parse();
  };
  const auto is_named = [](const std::string& name) {
    return name.empty() ? "the name is empty" : "";
  };
  const auto add_file = [&](const char* name, std::filesystem::path& file, const char* help) {
    const auto take = [&file](const std::string& value) { file = value; };
    return app.add_option_function<std::string>(name, take, help)
        ->type_name("FILE")
        ->check(is_named);
  };
  const std::initializer_list<CLI::Option*> settings = {
      add_for_model("--model", "FILE", &DetectorOptions::model,
                    "An ONNX file; repeat it for several. Without it, the built-in model")
          ->check(is_named),
      add_for_model("--family", "NAME", &DetectorOptions::family,
                    "The family of the model before it, if its graph does not tell"),
      add_for_model("--labels", "FILE", &DetectorOptions::labels,
                    "The labels of the model before it, one on each line")
          ->check(is_named),
      add_for_model("--config", "FILE", &DetectorOptions::config,
                    "A YAML description of the model before it, or a list of models")
          ->check(is_named),
      app.add_option("--grpc", flags.grpc, "Where to serve gRPC")->type_name("HOST:PORT"),
      app.add_option("--http", flags.http,
                     "Where to serve metrics, probes, the page and DeepStack's API")
          ->type_name("HOST:PORT"),
      app.add_option(
             "--http-detection", flags.http_detection,
             "Whether HTTP, which has no TLS, reaches the models. auto: unless gRPC has TLS")
          ->check(CLI::IsMember({"auto", "on", "off"})),
      app.add_option("--threads", flags.limits.threads, "Threads that compute")
          ->check(CLI::Range(1, 1024)),
      app.add_option("--max-queue", flags.limits.max_queue, "Requests that may wait for a thread")
          ->check(CLI::Range(0, 4096)),
      app.add_option("--max-streams", flags.limits.max_streams, "Streams that may be open")
          ->check(CLI::Range(0, 65536)),
      app.add_option("--max-buffered-mib", flags.limits.max_buffered_mib,
                     "Memory for the pictures that are arriving, waiting or running")
          ->check(CLI::Range(2 * static_cast<int>(kMaxRequestBytes >> 20), 1 << 20)),
      app.add_option("--stuck-after-ms", flags.limits.stuck_after_ms,
                     "A thread that makes no progress for this long fails /healthz")
          ->check(CLI::Range(1, INT32_MAX)),
      app.add_option("--max-connection-age-s", flags.limits.max_connection_age_s,
                     "Have clients renew connections and streams at about this age; 0 is never")
          ->check(CLI::Range(0, 1'000'000)),
      add_file("--tls-cert", flags.tls.certificate, "Serve gRPC over TLS, with this PEM chain"),
      add_file("--tls-key", flags.tls.key, "That certificate's PEM key"),
      add_file("--tls-client-ca", flags.tls.client_ca,
               "Admit only clients with a certificate that this one has signed"),
      add_file("--token-file", flags.token_file,
               "Admit only calls with this bearer token. SPOTTER_TOKEN may hold it instead"),
      app.add_option("--log-format", flags.log_format, "How to write the log")
          ->check(CLI::IsMember({"text", "json"})),
      app.add_option("--device", flags.device, "cpu, opencl, or auto: a GPU where that is faster")
          ->type_name("NAME"),
      app.add_option("--cache-dir", flags.cache_dir, "Keeps OpenCL's compiled programs and tuning")
          ->type_name("FOLDER"),
      app.add_option("--max-isa", flags.max_isa, "The newest instruction set to use, such as avx2")
          ->type_name("NAME"),
      app.add_flag(
          "--exact", flags.exact,
          "Use f32, full-size decoding and the whole canvas, to compare with other runtimes"),
  };
  for (CLI::Option* setting : settings) {
    const std::string name = absl::StrReplaceAll(setting->get_single_name(), {{"-", "_"}});
    setting->envname("SPOTTER_" + absl::AsciiStrToUpper(name));
  }

  // Other empty variables count as unset, but a lost secret must not open a server.
  for (const char* variable :
       {"SPOTTER_TLS_CERT", "SPOTTER_TLS_KEY", "SPOTTER_TLS_CLIENT_CA", "SPOTTER_TOKEN_FILE"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
    const char* value = std::getenv(variable);
    if (value == nullptr || *value != '\0') continue;
    app.exit(CLI::ValidationError(variable, "the name is empty"));
    return kUsageError;
  }

  try {
    app.parse(argc, argv);
    // From version 2.4, CLI11 passes over a variable that fails its option's check.
    for (CLI::Option* setting : settings) {
      // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
      const char* value = std::getenv(setting->get_envname().c_str());
      if (setting->empty() && value != nullptr && *value != '\0')
        setting->add_result(value)->run_callback();
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  return flags;
}

}  // namespace spotter::server
