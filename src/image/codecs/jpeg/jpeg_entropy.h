#pragma once

// Bit reading and Huffman decoding for JPEG scans. Memory-safe for any input.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace pga::image {

// Small enough to stay in registers. It does not check bounds: JpegScanBuffer guarantees them.
class JpegBitReader {
 public:
  JpegBitReader() = default;
  explicit JpegBitReader(const uint8_t* start) : next_(start) {}

  // Makes at least 56 bits available. Branchless; reads 8 bytes ahead.
  void refill() {
    uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    bits_ |= __builtin_bswap64(word) >> bit_count_;
    next_ += (63 - bit_count_) >> 3;
    bit_count_ |= 56;
  }

  uint32_t peek_bits(int bit_count) const { return bits_ >> 1 >> (63 - bit_count); }

  void skip_bits(unsigned bit_count) {
    bits_ <<= bit_count;
    bit_count_ -= bit_count;
  }

  int read_bits(int bit_count) {
    const int value = static_cast<int>(peek_bits(bit_count));
    skip_bits(bit_count);
    return value;
  }

  // Reads a coefficient of the size category `size` (T.81, F.2.2.1).
  int read_signed(int size) {
    const int value = read_bits(size);
    const int range = (1 << size) - 1;
    return 2 * value > range ? value : value - range;
  }

 private:
  friend class JpegScanBuffer;

  const uint8_t* next_ = nullptr;
  uint64_t bits_ = 0;  // Most significant bit first.
  unsigned bit_count_ = 0;
};

// A sliding window over a scan's entropy-coded data, with byte stuffing removed and with padding at
// the end.
class JpegScanBuffer {
 public:
  // The maximum read between two calls of ensure_readable: ten blocks of 64 coefficients, each with
  // 32 bits of code and value.
  static constexpr ptrdiff_t kMaxMcuBytes = 10 * 64 * 4 + 16;

  explicit JpegScanBuffer(std::string_view coded_data)
      : unread_(coded_data), window_(kWindowBytes + 2 * kMaxMcuBytes) {}

  // Begins the first or next restart interval. Returns false if the expected marker is missing.
  bool begin_interval(JpegBitReader& bits);

  // Makes kMaxMcuBytes readable. Returns false if `bits` has read past the end of the interval.
  bool ensure_readable(JpegBitReader& bits) {
    return end_ - bits.next_ >= kMaxMcuBytes || refill_window(bits);
  }

 private:
  static constexpr ptrdiff_t kWindowBytes = 32 << 10;

  bool refill_window(JpegBitReader& bits);
  bool is_at_marker() const {
    return unread_.size() >= 2 && unread_[0] == '\xFF' && unread_[1] != 0;
  }

  std::string_view unread_;
  std::vector<uint8_t> window_;
  uint8_t* end_ = nullptr;  // The end of the data in window_.
  int interval_count_ = 0;
};

class JpegHuffmanTable {
 public:
  static constexpr int kLookupBits = 12;

  // The total length of the AC symbols that start in the next kLookupBits bits, with their values.
  struct Skip {
    uint8_t bit_count;
    uint8_t coefficient_count;  // Plus kEndOfBlock at a block's end; kUnknown for a long code.
  };
  static constexpr int kUnknown = 64;
  static constexpr int kEndOfBlock = 128;

  // Returns false if libjpeg would reject the table.
  bool build(std::string_view definition, bool is_dc);

  // Consumes up to 16 bits. Returns -1 for an invalid code.
  int read_symbol(JpegBitReader& bits) const {
    Code code = short_codes_[bits.peek_bits(kLookupBits)];
    if (code.length == 0) [[unlikely]] {
      code = find_long_code(bits.peek_bits(16));
      if (code.length == 0) return -1;
    }
    bits.skip_bits(code.length);
    return code.symbol;
  }

  Skip peek_skip(const JpegBitReader& bits) const { return skips_[bits.peek_bits(kLookupBits)]; }

 private:
  struct Code {
    uint8_t length;
    uint8_t symbol;
  };

  Code find_long_code(uint32_t next_16_bits) const;
  Skip compute_skip(uint32_t next_bits) const;

  std::array<Code, 1 << kLookupBits> short_codes_{};
  std::array<Skip, 1 << kLookupBits> skips_{};
  // By code length: the first unused code, and the offset from a code to its symbol's index.
  std::array<int, 17> code_limits_{};
  std::array<int, 17> index_offsets_{};
  std::string_view symbols_;
};

}  // namespace pga::image
