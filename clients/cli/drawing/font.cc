#include "clients/cli/drawing/font.h"

#include <filesystem>

#include <freetype/freetype.h>

namespace spotter::cli {

void Font::Close::operator()(FT_Library library) const { FT_Done_FreeType(library); }

absl::StatusOr<Font> Font::Load(int size_in_pixels) {
  Font font;
  FT_Library library = nullptr;
  FT_Init_FreeType(&library);
  font.library_.reset(library);
  if (FT_New_Face(library, SPOTTER_FONT, 0, &font.face_) != 0 ||
      FT_Set_Pixel_Sizes(font.face_, 0, size_in_pixels) != 0) {
    return absl::NotFoundError("cannot load the font " SPOTTER_FONT);
  }
  return font;
}

int Font::Render(const std::string& text, Plot plot) {
  int pen = 0;
  // A path is the standard library's one way from UTF-8 to code points that needs no locale.
  for (const char32_t letter : std::filesystem::path(text).u32string()) {
    if (FT_Load_Char(face_, letter, FT_LOAD_RENDER | FT_LOAD_TARGET_LIGHT) != 0) continue;
    const FT_GlyphSlotRec& glyph = *face_->glyph;
    for (int y = 0; y < static_cast<int>(glyph.bitmap.rows); ++y) {
      for (int x = 0; x < static_cast<int>(glyph.bitmap.width); ++x) {
        plot(pen + glyph.bitmap_left + x, y - glyph.bitmap_top,
             glyph.bitmap.buffer[y * glyph.bitmap.pitch + x]);
      }
    }
    pen += glyph.advance.x / 64;
  }
  return pen;
}

}  // namespace spotter::cli
