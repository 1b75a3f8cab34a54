#include "image/codecs/jpeg/jpeg_entropy.h"

#include <algorithm>
#include <bit>

namespace pga::image {

static_assert(std::endian::native == std::endian::little, "JpegBitReader swaps bytes");

bool JpegScanBuffer::begin_interval(JpegBitReader& bits) {
  if (interval_count_ > 0) {
    if (!is_at_marker() || static_cast<uint8_t>(unread_[1]) != 0xD0 + (interval_count_ - 1) % 8) {
      return false;
    }
    unread_.remove_prefix(2);
  }
  ++interval_count_;
  end_ = window_.data();
  bits = JpegBitReader(end_);
  return refill_window(bits);
}

bool JpegScanBuffer::refill_window(JpegBitReader& bits) {
  const ptrdiff_t remaining_bytes = end_ - bits.next_;
  if (unread_.empty() || is_at_marker()) return 8 * remaining_bytes + bits.bit_count_ >= 0;
  // Data remains, so the last call left at least kMaxMcuBytes, and remaining_bytes >= 0.
  std::memmove(window_.data(), bits.next_, remaining_bytes);
  bits.next_ = window_.data();
  end_ = window_.data() + remaining_bytes;
  const uint8_t* window_end = window_.data() + kWindowBytes;
  while (end_ < window_end && !unread_.empty() && !is_at_marker()) {
    const bool is_stuffed = unread_[0] == '\xFF';
    const std::string_view chunk = unread_.substr(0, window_end - end_);
    const size_t size = is_stuffed ? 1 : std::min(chunk.find('\xFF'), chunk.size());
    std::memcpy(end_, chunk.data(), size);
    end_ += size;
    unread_.remove_prefix(std::min(is_stuffed ? 2 : size, unread_.size()));
  }
  return true;
}

bool JpegHuffmanTable::build(std::string_view definition, bool is_dc) {
  if (definition.empty()) return false;
  symbols_ = definition.substr(16);
  if (is_dc && std::ranges::any_of(symbols_, [](uint8_t size) { return size > 15; })) return false;
  int code = 0;
  int index = 0;
  for (int length = 1; length <= 16; ++length, code *= 2) {
    const int count = static_cast<uint8_t>(definition[length - 1]);
    index_offsets_[length] = index - code;
    code_limits_[length] = code + count;
    if (code + count >= 1 << length) return false;
    for (; code < code_limits_[length]; ++code, ++index) {
      if (length > kLookupBits) continue;
      const int spare_bits = kLookupBits - length;
      std::fill_n(&short_codes_[code << spare_bits], 1 << spare_bits,
                  Code{static_cast<uint8_t>(length), static_cast<uint8_t>(symbols_[index])});
    }
  }
  for (uint32_t next = 0; !is_dc && next < skips_.size(); ++next) skips_[next] = compute_skip(next);
  return true;
}

JpegHuffmanTable::Code JpegHuffmanTable::find_long_code(uint32_t next_16_bits) const {
  for (int length = kLookupBits + 1; length <= 16; ++length) {
    const int code = static_cast<int>(next_16_bits >> (16 - length));
    if (code >= code_limits_[length]) continue;
    return {static_cast<uint8_t>(length),
            static_cast<uint8_t>(symbols_[code + index_offsets_[length]])};
  }
  return {};
}

JpegHuffmanTable::Skip JpegHuffmanTable::compute_skip(uint32_t next_bits) const {
  int bit_count = 0;
  int coefficient_count = 0;
  while (bit_count < kLookupBits && coefficient_count < kUnknown - 16) {
    const auto [length, symbol] = short_codes_[(next_bits << bit_count) % short_codes_.size()];
    if (length == 0 || bit_count + length > kLookupBits) break;
    const int run = symbol >> 4;
    const int size = symbol & 15;
    bit_count += length + size;
    coefficient_count += size == 0 && run != 15 ? kEndOfBlock : run + 1;
  }
  return {static_cast<uint8_t>(bit_count),
          static_cast<uint8_t>(bit_count == 0 ? kUnknown : coefficient_count)};
}

}  // namespace pga::image
