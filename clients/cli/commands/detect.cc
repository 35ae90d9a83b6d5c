#include <utility>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/files.h"
#include "clients/cli/commands/pictures.h"
#include "clients/cli/commands/report.h"
#include "clients/cli/commands/session.h"
#include "clients/cli/commands/status_line.h"
#include "clients/cli/drawing/boxes.h"
#include "clients/cli/drawing/picture_file.h"
#include "clients/cli/video/address.h"

namespace spotter::cli {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

absl::Status Draw(absl::StatusOr<Bitmap> bitmap, const v1::DetectResponse& response,
                  const fs::path& out) {
  if (!bitmap.ok()) return bitmap.status();
  if (absl::Status drawn = DrawBoxes(response, *bitmap); !drawn.ok()) return drawn;
  const absl::StatusOr<std::string> bytes =
      Encode(*bitmap, FormatOfName(out).value_or(FileFormat::kJpeg));
  return bytes.ok() ? WriteFile(out, *bytes) : bytes.status();
}

// Detects, draws unless `drawing` is empty, and prints. The boxes are printed even if drawing
// fails.
absl::Status HandleFile(const Client& client, const std::string& file, const fs::path& drawing,
                        v1::DetectRequest request, const CommonArguments& common,
                        StatusLine& line) {
  absl::StatusOr<std::optional<Bitmap>> converted = ReadPicture(file, request);
  const Clock::time_point start = Clock::now();
  absl::StatusOr<v1::DetectResponse> response =
      converted.ok() ? WhileBusy(common, [&] { return client.Detect(request); })
                     : converted.status();
  if (!response.ok()) {
    if (common.json) line.Print(ToJson(video::Shown(file), response.status()));
    return response.status();
  }
  FileResult result = {file, *std::move(response), Clock::now() - start};
  absl::Status drawn;
  if (!drawing.empty()) {
    std::optional<Bitmap>& pixels = *converted;
    drawn = Draw(pixels ? *std::move(pixels) : DecodeUpright(request.encoded()), result.response,
                 drawing);
  }
  if (drawn.ok()) result.drawn = drawing;
  line.Print(common.json ? ToJson(result) : ToTable(result));
  return drawn;
}

// What the server says to these options, with a picture that cannot be at fault.
absl::Status TryOptions(const Client& client, v1::DetectRequest request) {
  request.mutable_options()->clear_region();  // It may fit some pictures.
  const absl::Status set = SetPixels(Bitmap{1, 1}, /*raw=*/true, request);
  return set.ok() ? client.Detect(request).status() : set;
}

}  // namespace

ExitCode RunDetect(const CommonArguments& common, const DetectArguments& arguments) {
  const auto [files, errors] = ListPictures(arguments.files, arguments.draw);
  const absl::StatusOr<std::vector<fs::path>> drawings = arguments.draw.empty()
                                                             ? std::vector<fs::path>(files.size())
                                                             : NameDrawings(files, arguments.draw);
  if (!drawings.ok()) {
    PrintError(drawings.status().message());
    return ExitCode::kUsage;
  }
  const absl::StatusOr<Session> session = OpenSession(common);
  if (!session.ok()) return ReportUnreachable(common, session.status());

  for (const std::string& error : errors) PrintError(error);
  ExitCode exit_code = errors.empty() ? ExitCode::kSuccess : ExitCode::kFailure;
  std::optional<StatusLine> line(std::in_place);
  std::optional<absl::Status> of_options;
  const Clock::time_point start = Clock::now();
  for (size_t index = 0; index < files.size(); ++index) {
    if (index > 0) line->Show(ProgressLine(index, files.size(), Clock::now() - start));
    const absl::Status status = HandleFile(session->client, files[index], (*drawings)[index],
                                           arguments.request, common, *line);
    if (status.ok()) continue;
    const bool refused = absl::IsInvalidArgument(status) || absl::IsNotFound(status);
    if (refused && !of_options && files.size() > 1)
      of_options = TryOptions(session->client, arguments.request);
    // The other files would fare no better.
    if (absl::IsUnavailable(status) || absl::IsUnauthenticated(status) || status == of_options) {
      line.reset();
      return Conclude(common, status);
    }
    line->PrintError(std::string(About(files[index], status).message()));
    exit_code = ExitCode::kFailure;
  }
  return exit_code;
}

}  // namespace spotter::cli
