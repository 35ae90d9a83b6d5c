#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <iostream>

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "engine/detect/text.h"
#include "engine/quantize/search.h"
#include "engine/tools/commands.h"
#include "engine/tools/report.h"

namespace spotter::tools {
namespace {

namespace fs = std::filesystem;

// Before the work, not after it.
absl::Status CheckOutput(const fs::path& output, const fs::path& input) {
  // This also protects the other inputs: pictures, descriptions and external weights.
  if (!absl::EndsWithIgnoreCase(output.string(), ".onnx")) {
    return Invalid("--output takes a name ending in .onnx");
  }
  std::error_code ignored;
  if (fs::equivalent(output, input, ignored)) {
    return Invalid("--output would overwrite the input ", input.string());
  }
  if (fs::exists(output, ignored) && !fs::is_regular_file(output, ignored)) {
    return Invalid("cannot write ", output.string(), ": it is not a file");
  }
  if (access((output.parent_path() / ".").c_str(), W_OK) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write " + output.string());
}

// The name leads to the old file or to all of the new one, even if the disk fills.
absl::Status Replace(const fs::path& path, const std::string& bytes) {
  const std::string draft = absl::StrCat(path.string(), ".", getpid(), ".tmp");
  FILE* file = std::fopen(draft.c_str(), "wbx");
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot write " + path.string());
  const bool written = std::fwrite(bytes.data(), bytes.size(), 1, file) == 1 &&
                       std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  if (std::fclose(file) == 0 && written && std::rename(draft.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status failure = absl::ErrnoToStatus(errno, "cannot write " + path.string());
  std::remove(draft.c_str());
  return failure;
}

void Print(const quantize::Quantized& result, const fs::path& output, bool json) {
  const quantize::Agreement& agreement = result.agreement;
  if (json) {
    return PrintJson({{"output", output},
                      {"bytes", result.file.size()},
                      {"int8_layers", result.int8_layers},
                      {"int8_share", result.int8_share},
                      {"sensitive_layers", result.sensitive},
                      {"images", result.pictures},
                      {"objects_before", agreement.objects_before()},
                      {"objects_after", agreement.objects_after()},
                      {"agreement", agreement.value()}});
  }
  std::cout << absl::StrFormat(
      "wrote %s (%.1f MB)\n"
      "  int8:       %d layers, with %.0f%% of the multiply-adds\n"
      "  sensitive:  %s\n"
      "  agreement:  %s on %d pictures, with %d objects before and %d after\n",
      Printable(output.string()), result.file.size() / 1e6, result.int8_layers,
      100 * result.int8_share,
      result.sensitive.empty()
          ? "none"
          : Printable(absl::StrJoin(result.sensitive, ", ")) + " (left in float)",
      quantize::Percent(agreement.value()), result.pictures, agreement.objects_before(),
      agreement.objects_after());
}

}  // namespace

absl::Status Quantize(const DetectorOptions& model, const QuantizeOptions& options,
                      cpu::ThreadPool& pool) {
  const fs::path output =
      options.output.empty() ? model.model.stem().concat("_int8.onnx") : options.output;
  SPOTTER_RETURN_IF_ERROR(CheckOutput(output, model.model));
  quantize::Options method = options.method;
  method.log = [](const std::string& line) { PrintMessage(line); };
  SPOTTER_ASSIGN_OR_RETURN(const quantize::Quantized result,
                           quantize::Quantize(model, method, &pool));
  SPOTTER_RETURN_IF_ERROR(Replace(output, result.file));
  Print(result, output, options.json);
  return absl::OkStatus();
}

}  // namespace spotter::tools
