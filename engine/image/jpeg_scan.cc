#include "engine/image/jpeg_scan.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include <absl/strings/strip.h>

namespace spotter {
namespace {

constexpr int kLastCoefficient = DCTSIZE2 - 1;
constexpr int kMaxCodeBits = 16;
constexpr int kRestartMarkers = 8;

// For each coefficient in the order of the file, its place in a block: along the antidiagonals,
// down and up in turn.
constexpr auto kZigzag = [] {
  std::array<uint8_t, DCTSIZE2> places = {};
  int count = 0;
  for (int sum = 0; sum < 2 * DCTSIZE - 1; ++sum) {
    for (int i = std::max(0, sum - DCTSIZE + 1); i <= std::min(sum, DCTSIZE - 1); ++i) {
      places[count++] = sum % 2 == 1 ? i * DCTSIZE + sum - i : (sum - i) * DCTSIZE + i;
    }
  }
  return places;
}();

// A code and the value that follows it.
struct Symbol {
  static constexpr uint8_t kEndOfBlock = 128;

  uint8_t end = 0;   // In bits from the next unread one. 0 if there is no such code.
  uint8_t step = 0;  // Coefficients from the one before.
  uint16_t value_mask = 0;

  int code_end() const { return end - std::bit_width<uint32_t>(value_mask); }

  // The lower half of a value's range stands for the negative numbers.
  JCOEF Value(uint64_t bits) const {
    const uint32_t value = std::rotl(bits, end) & value_mask;
    return static_cast<JCOEF>(value -
                              (value_mask & -static_cast<uint32_t>(2 * value < value_mask)));
  }
};

// Where only one code is known, the second symbol repeats it with a step of 0.
struct alignas(8) SymbolPair {
  SymbolPair() = default;
  explicit SymbolPair(Symbol only) : first(only), second(only) { second.step = 0; }

  Symbol first;
  Symbol second;
};

class BitReader {
 public:
  BitReader(const uint8_t* bytes, int64_t position) : next_(bytes + position / 8) {
    Refill();
    Skip(position % 8);
  }

  int64_t position(const uint8_t* bytes) const { return 8 * (next_ - bytes) - count_; }
  // The next bit is the highest. At least 56 are right after Refill.
  uint64_t bits() const { return bits_; }

  void Refill() {
    uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    bits_ |= be64toh(word) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }

  void Skip(uint32_t count) {
    bits_ <<= count;
    count_ -= count;
  }

 private:
  const uint8_t* next_;
  uint64_t bits_ = 0;
  uint32_t count_ = 0;
};

}  // namespace

class JpegScan::Table {
 public:
  Table(const JHUFF_TBL& source, bool ac) : source_(&source), ac_(ac) {
    auto entry = short_codes_.begin();
    const uint8_t* meaning = source.huffval;
    for (int length = 1; length <= kIndexBits; ++length) {
      for (int i = 0; i < source.bits[length]; ++i) {
        entry = std::fill_n(entry, 1 << (kIndexBits - length),
                            SymbolPair(SymbolFor(*meaning++, length)));
      }
    }
    first_long_code_ = entry - short_codes_.begin();
    long_meanings_ = meaning;
    if (ac) AddSecondSymbols();
  }

  const JHUFF_TBL* source() const { return source_; }

  // Reads the difference from the last block's first coefficient, and adds it to `dc`.
  bool ReadDc(BitReader& reader, JCOEF& dc) const {
    Symbol symbol = LookUp(reader).first;
    if (symbol.end == 0) symbol = LongCode(reader.bits());
    dc = static_cast<JCOEF>(dc + symbol.Value(reader.bits()));
    reader.Skip(symbol.end);
    return symbol.end != 0;
  }

  bool ReadAc(BitReader& reader, JCOEF* block) const {
    size_t index = 0;
    // Takes a symbol, and tells whether it was the block's last.
    const auto ends_with = [&](const Symbol& symbol) {
      index += symbol.step;
      if (index > kLastCoefficient) return true;
      block[kZigzag[index]] = symbol.Value(reader.bits());
      return index == kLastCoefficient;
    };
    for (bool done = false; !done;) {
      const auto& [first, second] = LookUp(reader);
      if (first.end == 0) [[unlikely]] {
        const Symbol symbol = LongCode(reader.bits());
        if (symbol.end == 0) return false;
        done = ends_with(symbol);
        reader.Skip(symbol.end);
      } else if (ends_with(first)) {
        done = true;
        reader.Skip(first.end);
      } else {
        const uint32_t end = second.end;
        done = ends_with(second);
        reader.Skip(end);
      }
    }
    return index == kLastCoefficient || index >= Symbol::kEndOfBlock;
  }

 private:
  static constexpr int kIndexBits = 10;

  Symbol SymbolFor(int meaning, int code_bits) const {
    const int zeros = meaning >> 4;
    const int value_bits = meaning & 15;
    // Fifteen zeros and no value stand for sixteen zeros.
    const bool ends_block = ac_ && value_bits == 0 && zeros != 15;
    return {static_cast<uint8_t>(code_bits + value_bits),
            static_cast<uint8_t>(ends_block ? Symbol::kEndOfBlock : zeros + 1),
            static_cast<uint16_t>((1 << value_bits) - 1)};
  }

  // Each look-up waits for the one before, so two symbols in one are nearly twice as fast.
  void AddSecondSymbols() {
    for (size_t index = 0; index < first_long_code_; ++index) {
      const uint8_t taken = short_codes_[index].first.end;
      Symbol next = short_codes_[(index << taken) % short_codes_.size()].first;
      if (next.end == 0 || taken + next.code_end() > kIndexBits) continue;
      next.end += taken;
      short_codes_[index].second = next;
    }
  }

  const SymbolPair& LookUp(BitReader& reader) const {
    // Enough bits are always left for the index, so the look-up need not wait for more.
    const uint64_t index = reader.bits() >> (64 - kIndexBits);
    reader.Refill();
    return short_codes_[index];
  }

  // Codes of one length count up from twice the code after the last shorter one.
  Symbol LongCode(uint64_t bits) const {
    uint64_t first = first_long_code_;
    const uint8_t* meanings = long_meanings_;
    for (int length = kIndexBits + 1; length <= kMaxCodeBits; ++length) {
      first *= 2;
      const uint64_t rank = (bits >> (64 - length)) - first;
      if (rank < source_->bits[length]) return SymbolFor(meanings[rank], length);
      first += source_->bits[length];
      meanings += source_->bits[length];
    }
    return {};
  }

  const JHUFF_TBL* source_;
  bool ac_;
  std::array<SymbolPair, 1 << kIndexBits> short_codes_;
  uint64_t first_long_code_;
  const uint8_t* long_meanings_;
};

bool JpegScan::Suits(jpeg_decompress_struct& jpeg) {
  return !jpeg.progressive_mode && !jpeg.arith_code && !jpeg_has_multiple_scans(&jpeg);
}

JpegScan::JpegScan(const jpeg_decompress_struct& jpeg, absl::string_view rest)
    : restart_interval_(jpeg.restart_interval), rest_(rest), window_(kWindowBytes + kMaxUnitBytes) {
  tables_.reserve(size_t{2} * jpeg.comps_in_scan);  // Blocks point into it.
  const auto table_for = [this](const JHUFF_TBL* source, bool ac) {
    const auto found = std::ranges::find(tables_, source, &Table::source);
    return found != tables_.end() ? &*found : &tables_.emplace_back(*source, ac);
  };
  for (const int index : std::span(jpeg.MCU_membership).first(jpeg.blocks_in_MCU)) {
    const jpeg_component_info& component = *jpeg.cur_comp_info[index];
    blocks_.push_back({table_for(jpeg.dc_huff_tbl_ptrs[component.dc_tbl_no], false),
                       table_for(jpeg.ac_huff_tbl_ptrs[component.ac_tbl_no], true), index});
  }
}

JpegScan::~JpegScan() = default;

bool JpegScan::ReadUnit(JBLOCKROW* blocks) {
  if (restart_interval_ != 0 && units_read_ == restart_interval_ && !Restart()) return false;
  ++units_read_;
  if (unread_bytes() < kMaxUnitBytes) FillWindow();
  BitReader reader(window_.data(), position_);
  for (const auto& [dc, ac, component] : blocks_) {
    JCOEF* block = **blocks++;
    if (!dc->ReadDc(reader, last_dc_[component]) || !ac->ReadAc(reader, block)) return false;
    block[0] = last_dc_[component];
  }
  position_ = reader.position(window_.data());
  return position_ <= 8 * filled_;
}

bool JpegScan::Finish(int64_t most_stray) {
  FillWindow();
  return at_marker_ && unread_bytes() <= most_stray;
}

void JpegScan::FillWindow() {
  if (at_marker_) return;
  filled_ -= position_ / 8;
  std::memmove(window_.data(), window_.data() + position_ / 8, filled_);
  position_ %= 8;
  while (filled_ < kWindowBytes && !at_marker_) {
    const absl::string_view fitting = rest_.substr(0, kWindowBytes - filled_);
    const absl::string_view plain = fitting.substr(0, fitting.find('\xff'));
    std::memcpy(window_.data() + filled_, plain.data(), plain.size());
    filled_ += std::ssize(plain);
    rest_.remove_prefix(plain.size());
    if (filled_ == kWindowBytes) return;
    at_marker_ = !absl::ConsumePrefix(&rest_, absl::string_view("\xff\0", 2));
    if (!at_marker_) window_[filled_++] = 0xff;
  }
}

bool JpegScan::Restart() {
  const char marker[] = {'\xff', static_cast<char>(JPEG_RST0 + restarts_++ % kRestartMarkers)};
  if (!Finish(kWindowBytes) || !absl::ConsumePrefix(&rest_, {marker, sizeof marker})) return false;
  last_dc_ = {};
  units_read_ = filled_ = position_ = 0;
  at_marker_ = false;
  return true;
}

}  // namespace spotter
