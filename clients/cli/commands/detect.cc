#include <iostream>

#include <absl/strings/str_cat.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/files.h"
#include "clients/cli/commands/report.h"
#include "clients/cli/commands/session.h"
#include "clients/cli/drawing/boxes.h"
#include "clients/cli/drawing/picture_file.h"

namespace spotter::cli {
namespace {

namespace fs = std::filesystem;

absl::Status Draw(const std::string& picture, const v1::DetectResponse& response,
                  const fs::path& out) {
  absl::StatusOr<Bitmap> bitmap = DecodeUpright(picture);
  if (!bitmap.ok()) return bitmap.status();
  if (absl::Status drawn = DrawBoxes(response, *bitmap); !drawn.ok()) return drawn;
  const absl::StatusOr<std::string> bytes = Encode(*bitmap, FormatOfName(out).value());
  return bytes.ok() ? WriteFile(out, *bytes) : bytes.status();
}

// Leaves the file's bytes in `request`.
absl::StatusOr<FileResult> DetectFile(const Client& client, const std::string& file,
                                      v1::DetectRequest& request) {
  absl::StatusOr<std::string> bytes = ReadInputFile(file);
  if (!bytes.ok()) return bytes.status();
  request.set_encoded(*std::move(bytes));
  const auto start = std::chrono::steady_clock::now();
  absl::StatusOr<v1::DetectResponse> response = client.Detect(request);
  if (!response.ok()) return response.status();
  return FileResult{file, *std::move(response), std::chrono::steady_clock::now() - start};
}

// Detects, draws unless `drawing` is empty, and prints. The boxes are printed even if drawing
// fails.
absl::Status HandleFile(const Client& client, const std::string& file, const fs::path& drawing,
                        v1::DetectRequest request, bool json) {
  absl::StatusOr<FileResult> result = DetectFile(client, file, request);
  if (!result.ok()) {
    if (json) std::cout << ToJson(file, result.status()) << std::flush;
    return result.status();
  }
  absl::Status drawn;
  if (!drawing.empty()) drawn = Draw(request.encoded(), result->response, drawing);
  if (drawn.ok()) result->drawn = drawing;
  std::cout << (json ? ToJson(*result) : ToTable(*result)) << std::flush;
  return drawn;
}

}  // namespace

ExitCode RunDetect(const CommonArguments& common, const DetectArguments& arguments) {
  const std::vector<std::string>& files = arguments.files;
  const absl::StatusOr<std::vector<fs::path>> drawings = arguments.draw.empty()
                                                             ? std::vector<fs::path>(files.size())
                                                             : NameDrawings(files, arguments.draw);
  if (!drawings.ok()) {
    PrintError(drawings.status().message());
    return ExitCode::kUsage;
  }
  const absl::StatusOr<Session> session = OpenSession(common);
  if (!session.ok()) return ReportUnreachable(common, session.status());

  ExitCode exit_code = ExitCode::kSuccess;
  for (size_t index = 0; index < files.size(); ++index) {
    const absl::Status status = HandleFile(session->client, files[index], (*drawings)[index],
                                           arguments.request, common.json);
    if (status.ok()) continue;
    if (absl::IsUnavailable(status)) return ReportUnreachable(common, status);
    PrintError(absl::StrCat(files[index], ": ", status.message()));
    exit_code = ExitCode::kFailure;
  }
  return exit_code;
}

}  // namespace spotter::cli
