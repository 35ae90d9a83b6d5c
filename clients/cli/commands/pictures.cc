#include "clients/cli/commands/pictures.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include "clients/cli/commands/files.h"
#include "clients/cli/drawing/picture_file.h"
#include "clients/cli/video/loader.h"
#include "proto/limits.h"

namespace spotter::cli {
namespace {

namespace fs = std::filesystem;

// The last three cannot be read. They are listed so that they are reported, not overlooked.
constexpr std::string_view kExtensions[] = {".jpg", ".jpeg", ".jfif", ".png",  ".webp", ".bmp",
                                            ".tif", ".tiff", ".gif",  ".jp2",  ".pbm",  ".pgm",
                                            ".ppm", ".pnm",  ".heic", ".avif", ".jxl"};
// For the rest of a request.
constexpr size_t kSpareBytes = 1 << 16;

bool IsNamedLikeAPicture(const fs::path& path) {
  return std::ranges::count(kExtensions, absl::AsciiStrToLower(path.extension().string())) > 0;
}

void ListFolder(const fs::path& folder, const fs::path& output, Listing& listing) {
  std::error_code error;
  std::set<fs::directory_entry> entries;
  for (fs::directory_iterator entry(folder, error); entry != end(entry); entry.increment(error))
    entries.insert(*entry);
  if (error) listing.errors.push_back(absl::StrCat(folder.string(), ": ", error.message()));
  for (const fs::directory_entry& entry : entries) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (entry.is_directory(error)) {
      if (!entry.is_symlink(error) && !fs::equivalent(entry, output, error))
        ListFolder(entry, output, listing);
    } else if (IsNamedLikeAPicture(entry) && !entry.is_other(error)) {
      listing.files.push_back(entry.path());
    }
  }
}

bool ServerReads(std::string_view file) {
  return file.starts_with("\xff\xd8") || file.starts_with("\x89PNG") || file.starts_with("RIFF");
}

std::optional<Bitmap> Convert(const video::Module& module, const std::string& file, bool gif) {
  if (!gif) return module.read_picture(file);
  std::error_code ignored;
  const std::unique_ptr<video::Reader> frames =
      module.open_file_or_url(fs::absolute(file, ignored), {});
  return frames != nullptr ? frames->Read() : std::nullopt;
}

}  // namespace

Listing ListPictures(const std::vector<std::string>& names, const fs::path& output) {
  Listing listing;
  for (const std::string& name : names) {
    if (std::error_code ignored; !fs::is_directory(name, ignored)) {
      listing.files.push_back(name);
      continue;
    }
    const size_t before = listing.files.size() + listing.errors.size();
    ListFolder(name, output, listing);
    if (listing.files.size() + listing.errors.size() == before)
      listing.errors.push_back(name + ": there are no pictures in this folder");
  }
  return listing;
}

absl::StatusOr<std::optional<Bitmap>> ReadPicture(const std::string& file,
                                                  v1::DetectRequest& request) {
  absl::StatusOr<std::string> bytes = ReadInputFile(file);
  const bool foreign = bytes.ok() ? !bytes->empty() && !ServerReads(*bytes)
                                  : absl::IsResourceExhausted(bytes.status());
  // OpenCV reads it again, which a pipe does not allow.
  if (std::error_code ignored; foreign && fs::is_regular_file(file, ignored)) {
    const absl::StatusOr<const video::Module*> module = video::LoadModule();
    if (!module.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("it is no JPEG, PNG or WebP file of up to ", kMaxRequestBytes >> 20,
                       " MiB, and cannot be converted: ", module.status().message()));
    }
    if (auto bitmap = Convert(**module, file, bytes.ok() && bytes->starts_with("GIF8"))) {
      if (absl::Status set = SetPixels(*bitmap, /*raw=*/true, request); !set.ok()) return set;
      return bitmap;
    }
    if (bytes.ok())
      return absl::InvalidArgumentError("it is damaged, too large, or in no known picture format");
  }
  if (!bytes.ok()) return bytes.status();
  request.set_encoded(*std::move(bytes));
  return std::nullopt;
}

absl::Status SetPixels(const Bitmap& bitmap, bool raw, v1::DetectRequest& request) {
  const size_t size = bitmap.pixels.size() * sizeof(Rgb);
  if (raw && size + kSpareBytes <= kMaxRequestBytes) {
    v1::RawImage& image = *request.mutable_raw();
    image.set_format(v1::PIXEL_FORMAT_RGB);
    image.set_width(bitmap.width);
    image.set_height(bitmap.height);
    image.mutable_data()->assign(reinterpret_cast<const char*>(bitmap.pixels.data()), size);
    return absl::OkStatus();
  }
  absl::StatusOr<std::string> jpeg = Encode(bitmap, FileFormat::kJpeg);
  if (!jpeg.ok()) return jpeg.status();
  request.set_encoded(*std::move(jpeg));
  return absl::OkStatus();
}

}  // namespace spotter::cli
