#include "clients/cli/drawing/boxes.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <absl/strings/str_format.h>

#include "clients/cli/drawing/font.h"

namespace spotter::cli {
namespace {

// All are light enough for dark text.
constexpr Rgb kPalette[] = {{46, 230, 140},  {255, 196, 40},  {70, 200, 255},  {255, 125, 175},
                            {190, 235, 60},  {255, 145, 70},  {190, 160, 255}, {60, 228, 215},
                            {255, 115, 110}, {140, 175, 255}, {240, 140, 250}};
constexpr Rgb kInk = {16, 20, 24};
constexpr float kVisibleScore = 0.5f;

// Without its right and bottom edges.
struct Rectangle {
  int left, top, right, bottom;
};

Rgb ColourOf(const v1::Detection& detection) {
  return kPalette[detection.class_id() % std::size(kPalette)];
}

Rectangle BoundsOf(const v1::Detection& detection) {
  const v1::Box& box = detection.box();
  const auto round = [](float position) { return static_cast<int>(std::lround(position)); };
  return {round(box.x_min()), round(box.y_min()), round(box.x_max()), round(box.y_max())};
}

void Fill(Bitmap& bitmap, const Rectangle& area, Rgb colour, int opacity = 255) {
  for (int y = std::max(area.top, 0); y < std::min(area.bottom, bitmap.height); ++y) {
    for (int x = std::max(area.left, 0); x < std::min(area.right, bitmap.width); ++x) {
      Rgb& pixel = bitmap.at(x, y);
      for (int c = 0; c < 3; ++c) pixel[c] += (colour[c] - pixel[c]) * opacity / 255;
    }
  }
}

void FillDisc(Bitmap& bitmap, int x, int y, int radius, Rgb colour) {
  for (int down = -radius; down <= radius; ++down) {
    const auto across = static_cast<int>(std::sqrt(radius * (radius + 1) - down * down));
    Fill(bitmap, {x - across, y + down, x + across + 1, y + down + 1}, colour);
  }
}

// Inside the box, so that one at the picture's edge keeps all its sides.
void DrawOutline(Bitmap& bitmap, const v1::Detection& detection, int line) {
  const auto [left, top, right, bottom] = BoundsOf(detection);
  for (const Rectangle& side :
       {Rectangle{left, top, right, top + line}, Rectangle{left, bottom - line, right, bottom},
        Rectangle{left, top, left + line, bottom}, Rectangle{right - line, top, right, bottom}}) {
    Fill(bitmap, side, ColourOf(detection));
  }
}

// A dot with a dark rim, so that it shows on any skin.
void DrawLandmarks(Bitmap& bitmap, const v1::Detection& detection, int line) {
  const Rectangle box = BoundsOf(detection);
  const int radius = std::clamp((box.right - box.left) / 25, 1, 2 * line);
  for (const v1::Landmark& point : detection.landmarks()) {
    const bool inside =
        point.x() >= 0 && point.x() < bitmap.width && point.y() >= 0 && point.y() < bitmap.height;
    if (!inside || (point.has_score() && point.score() < kVisibleScore)) continue;
    const auto x = static_cast<int>(point.x());
    const auto y = static_cast<int>(point.y());
    FillDisc(bitmap, x, y, radius + 1, kInk);
    FillDisc(bitmap, x, y, radius, ColourOf(detection));
  }
}

// On top of the box, or just inside it where the picture has no room.
void DrawTag(Bitmap& bitmap, const v1::Detection& detection, Font& font, int font_size) {
  const std::string text = absl::StrFormat("%s %.0f%%", detection.label(), 100 * detection.score());
  const int margin = font_size / 3;
  const int width = font.Measure(text) + 2 * margin;
  const int height = font_size * 7 / 5;
  const Rectangle box = BoundsOf(detection);
  const int left = std::max(std::min(box.left, bitmap.width - width), 0);
  const int top = box.top >= height ? box.top - height : box.top;
  Fill(bitmap, {left, top, left + width, top + height}, ColourOf(detection));
  font.Render(text, [&](int x, int y, int opacity) {
    x += left + margin;
    y += top + font_size;
    Fill(bitmap, {x, y, x + 1, y + 1}, kInk, opacity);
  });
}

}  // namespace

absl::Status DrawBoxes(const v1::DetectResponse& response, Bitmap& upright) {
  // Lines and letters grow with the picture, as it is shrunk to fit a screen.
  const int scale = static_cast<int>(std::sqrt(upright.pixels.size()));
  const int font_size = std::max(scale / 70 + 6, 11);
  const int line = std::max(font_size / 6, 2);
  absl::StatusOr<Font> font = Font::Load(font_size);
  if (!font.ok()) return font.status();

  // The strongest come last, and so on top, and no line crosses a tag.
  const auto detections = std::views::reverse(response.detections());
  for (const v1::Detection& detection : detections) {
    DrawOutline(upright, detection, line);
    DrawLandmarks(upright, detection, line);
  }
  for (const v1::Detection& detection : detections) DrawTag(upright, detection, *font, font_size);
  return absl::OkStatus();
}

}  // namespace spotter::cli
