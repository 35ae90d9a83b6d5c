#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include <jpeglib.h>
#include <opencv2/core.hpp>

namespace spotter::test {

// A JPEG file of BGR pixels, in the forms that OpenCV does not write.
inline std::string JpegOf(cv::Mat pixels,
                          const std::function<void(jpeg_compress_struct&)>& adjust) {
  jpeg_error_mgr errors;
  jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  std::string file(8 * pixels.total() + (1 << 16), '\0');
  auto* start = reinterpret_cast<uint8_t*>(file.data());
  unsigned long size = file.size();
  jpeg_mem_dest(&jpeg, &start, &size);
  jpeg.image_width = pixels.cols;
  jpeg.image_height = pixels.rows;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_EXT_BGR;
  jpeg_set_defaults(&jpeg);
  adjust(jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < pixels.rows; ++y) {
    JSAMPROW row = pixels.ptr(y);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  return file.substr(0, size);
}

}  // namespace spotter::test
