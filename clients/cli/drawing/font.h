#pragma once

#include <memory>
#include <string>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

struct FT_FaceRec_;
struct FT_LibraryRec_;

namespace spotter::cli {

// The typeface of labels, at one size.
class Font {
 public:
  // Takes a pixel, counted from the start of the baseline, and its opacity out of 255.
  using Plot = absl::FunctionRef<void(int x, int y, int opacity)>;

  static absl::StatusOr<Font> Load(int size_in_pixels);

  // Plots one line of UTF-8, and returns its width.
  int Render(const std::string& text, Plot plot);
  int Measure(const std::string& text) {
    return Render(text, [](int, int, int) {});
  }

 private:
  struct Close {
    void operator()(FT_LibraryRec_* library) const;
  };

  std::unique_ptr<FT_LibraryRec_, Close> library_;
  FT_FaceRec_* face_ = nullptr;  // The library's.
};

}  // namespace spotter::cli
