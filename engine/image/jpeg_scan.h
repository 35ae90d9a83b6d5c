#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <vector>

#include <absl/strings/string_view.h>
#include <jpeglib.h>

namespace spotter {

// Huffman decoding of a JPEG that has one sequential scan. At a reduced scale that is nine tenths
// of libjpeg's time, most of it in mispredicted branches. This gives the same coefficients with
// about one such branch for each block. It judges no damage: at anything irregular it gives up.
class JpegScan {
 public:
  static bool Suits(jpeg_decompress_struct& jpeg);

  // `jpeg` has started to decompress, which checks its tables. `rest` follows the scan's header.
  JpegScan(const jpeg_decompress_struct& jpeg, absl::string_view rest);
  ~JpegScan();

  // Fills the blocks of the next minimum coded unit, which must be zero. False means it gives up.
  bool ReadUnit(JBLOCKROW* blocks);

  // Passes the bytes between the last unit and the next marker, if there are at most `most_stray`.
  bool Finish(int64_t most_stray);
  // After that, the file from the marker on.
  absl::string_view rest() const { return rest_; }

 private:
  class Table;

  struct Block {
    const Table* dc;
    const Table* ac;
    int component;
  };

  static constexpr int64_t kWindowBytes = 16 << 10;
  // A code and its value take under four bytes, and reading looks two words ahead.
  static constexpr int64_t kMaxUnitBytes = D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 16;

  int64_t unread_bytes() const { return (8 * filled_ - position_) / 8; }
  void FillWindow();
  bool Restart();

  std::vector<Table> tables_;
  std::vector<Block> blocks_;  // Of a unit.
  std::array<JCOEF, MAX_COMPS_IN_SCAN> last_dc_ = {};

  int64_t restart_interval_;
  int64_t units_read_ = 0;  // Since the last restart.
  int restarts_ = 0;

  // The scan passes through a window, without the zeros that are stuffed after its bytes of 0xff.
  absl::string_view rest_;
  bool at_marker_ = false;  // Or at the file's end.
  std::vector<uint8_t> window_;
  int64_t filled_ = 0;
  int64_t position_ = 0;  // In bits.
};

}  // namespace spotter
