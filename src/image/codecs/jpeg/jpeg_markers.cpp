#include "image/codecs/jpeg/jpeg_markers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "image/codecs/metadata.h"

namespace pga::image {
namespace {

// The markers of ITU-T T.81, table B.1.
enum JpegMarker {
  kBaselineFrame = 0xC0,
  kExtendedFrame = 0xC1,
  kProgressiveFrame = 0xC2,
  kHuffmanTables = 0xC4,
  kFirstRestart = 0xD0,
  kLastRestart = 0xD7,
  kEndOfImage = 0xD9,
  kStartOfScan = 0xDA,
  kQuantizationTables = 0xDB,
  kRestartInterval = 0xDD,
  kFirstApplication = 0xE0,
  kLastApplication = 0xEF,
  kComment = 0xFE,
};

int read_uint8(std::string_view bytes, size_t offset) {
  return static_cast<int>(read_uint(bytes, offset, 1));
}

int read_uint16(std::string_view bytes, size_t offset) {
  return static_cast<int>(read_uint(bytes, offset, 2));
}

// Returns the prefix of `bytes` before the first marker that is not a restart marker.
std::string_view find_coded_data(std::string_view bytes) {
  for (size_t offset = bytes.find('\xFF'); offset != bytes.npos;
       offset = bytes.find('\xFF', offset + 1)) {
    const int next = read_uint8(bytes, offset + 1);
    if (next != 0 && (next < kFirstRestart || next > kLastRestart)) return bytes.substr(0, offset);
  }
  return bytes;
}

// Each read function returns false for an invalid or unsupported segment.
class JpegMarkerParser {
 public:
  std::optional<JpegStructure> parse(std::string_view unread, bool stops_at_first_scan) {
    if (!unread.starts_with("\xFF\xD8")) return std::nullopt;
    unread.remove_prefix(2);
    while (unread.starts_with('\xFF')) {
      const int marker = read_uint8(unread, 1);
      if (marker == kEndOfImage) return is_complete() ? std::optional(structure_) : std::nullopt;
      if (marker == 0xFF) {  // A fill byte.
        unread.remove_prefix(1);
        continue;
      }
      size_t size = 2 + read_uint16(unread, 2);
      if (size < 4 || size > unread.size() || !read_segment(marker, unread.substr(4, size - 4))) {
        break;
      }
      if (marker == kStartOfScan) {
        JpegScan& scan = structure_.scans.back();
        if (stops_at_first_scan) {
          scan.coded_data = unread.substr(size);
          return is_complete() ? std::optional(std::move(structure_)) : std::nullopt;
        }
        scan.coded_data = find_coded_data(unread.substr(size));
        size += scan.coded_data.size();
      }
      unread.remove_prefix(size);
    }
    return std::nullopt;
  }

 private:
  bool read_segment(int marker, std::string_view body) {
    switch (marker) {
      case kProgressiveFrame:
        structure_.is_progressive = true;
        [[fallthrough]];
      case kBaselineFrame:
      case kExtendedFrame:
        return read_frame(body);
      case kHuffmanTables:
        return read_huffman_tables(body);
      case kQuantizationTables:
        return read_quantization_tables(body);
      case kRestartInterval:
        restart_interval_ = read_uint16(body, 0);
        return body.size() == 2;
      case kStartOfScan:
        return read_scan_header(body);
      default:
        return marker == kComment || (marker >= kFirstApplication && marker <= kLastApplication);
    }
  }

  bool read_frame(std::string_view body) {
    const size_t component_count = read_uint8(body, 5);
    if (!structure_.components.empty() || read_uint8(body, 0) != 8) return false;
    if ((component_count != 1 && component_count != 3) || body.size() != 6 + 3 * component_count) {
      return false;
    }
    structure_.height = read_uint16(body, 1);
    structure_.width = read_uint16(body, 3);
    for (size_t offset = 6; offset < body.size(); offset += 3) {
      const JpegComponent component{read_uint8(body, offset), read_uint8(body, offset + 1) >> 4,
                                    read_uint8(body, offset + 1) & 15,
                                    read_uint8(body, offset + 2)};
      const auto [min_sampling, max_sampling] =
          std::minmax(component.horizontal_sampling, component.vertical_sampling);
      if (min_sampling < 1 || max_sampling > 4 || component.quantization_table_index > 3) {
        return false;
      }
      structure_.components.push_back(component);
      structure_.max_horizontal_sampling =
          std::max(structure_.max_horizontal_sampling, component.horizontal_sampling);
      structure_.max_vertical_sampling =
          std::max(structure_.max_vertical_sampling, component.vertical_sampling);
      missing_bits_.emplace_back().fill(kNotScanned);
    }
    return structure_.width > 0 && structure_.height > 0;
  }

  bool read_huffman_tables(std::string_view body) {
    while (!body.empty()) {
      const int table_class = read_uint8(body, 0) >> 4;
      const int table_index = read_uint8(body, 0) & 15;
      size_t symbol_count = 0;
      for (int length = 1; length <= 16; ++length) symbol_count += read_uint8(body, length);
      if (table_class > 1 || table_index > 3 || symbol_count > 256 ||
          17 + symbol_count > body.size()) {
        return false;
      }
      (table_class == 0 ? dc_tables_ : ac_tables_)[table_index] = body.substr(1, 16 + symbol_count);
      body.remove_prefix(17 + symbol_count);
    }
    return true;
  }

  bool read_quantization_tables(std::string_view body) {
    while (!body.empty()) {
      const int table_index = read_uint8(body, 0);  // Above 3 for a table of 16-bit entries.
      if (table_index > 3 || body.size() < 65) return false;
      quantization_tables_[table_index] = body.substr(1, 64);
      body.remove_prefix(65);
    }
    return true;
  }

  bool read_scan_header(std::string_view body) {
    const size_t component_count = read_uint8(body, 0);
    const size_t range_offset = 1 + 2 * component_count;
    if (component_count == 0 || body.size() != range_offset + 3) return false;
    const int previous_bit = read_uint8(body, range_offset + 2) >> 4;
    JpegScan scan{.first_coefficient = read_uint8(body, range_offset),
                  .last_coefficient = read_uint8(body, range_offset + 1),
                  .is_refinement = previous_bit != 0,
                  .lowest_bit = read_uint8(body, range_offset + 2) & 15,
                  .restart_interval = restart_interval_};
    if (!has_valid_range(scan, component_count)) return false;
    if (scan.is_refinement && previous_bit != scan.lowest_bit + 1) return false;

    int mcu_block_count = 0;
    for (size_t offset = 1; offset < range_offset; offset += 2) {
      const auto found =
          std::ranges::find(structure_.components, read_uint8(body, offset), &JpegComponent::id);
      const int dc_index = read_uint8(body, offset + 1) >> 4;
      const int ac_index = read_uint8(body, offset + 1) & 15;
      if (found == structure_.components.end() || dc_index > 3 || ac_index > 3) return false;
      const int index = static_cast<int>(found - structure_.components.begin());
      for (int k = scan.first_coefficient; k <= scan.last_coefficient; ++k) {
        const int missing_bits = std::exchange(missing_bits_[index][k], scan.lowest_bit);
        if (missing_bits != (scan.is_refinement ? previous_bit : kNotScanned)) return false;
      }
      if (!scan.components.empty() && index <= scan.components.back().component) return false;
      if (found->quantization_steps.empty()) {
        found->quantization_steps = quantization_tables_[found->quantization_table_index];
      }
      if (found->quantization_steps.empty()) return false;
      mcu_block_count += found->horizontal_sampling * found->vertical_sampling;
      scan.components.push_back({index, dc_tables_[dc_index], ac_tables_[ac_index]});
    }
    structure_.scans.push_back(std::move(scan));
    return (component_count == 1 || mcu_block_count <= 10) &&
           structure_.scans.size() <= kMaxJpegScans;
  }

  bool has_valid_range(const JpegScan& scan, size_t component_count) const {
    const int first = scan.first_coefficient;
    const int last = scan.last_coefficient;
    if (!structure_.is_progressive) return first == 0 && last == 63 && scan.lowest_bit == 0;
    if (scan.lowest_bit > 13) return false;
    return first == 0 ? last == 0 : component_count == 1 && first <= last && last <= 63;
  }

  bool is_complete() const {
    return !missing_bits_.empty() && std::ranges::all_of(missing_bits_, [](const auto& bits) {
      return bits == std::array<int, 64>{};
    });
  }

  static constexpr int kNotScanned = -1;

  JpegStructure structure_;
  std::vector<std::array<int, 64>> missing_bits_;  // By component and coefficient.
  std::array<std::string_view, 4> dc_tables_;
  std::array<std::string_view, 4> ac_tables_;
  std::array<std::string_view, 4> quantization_tables_;
  int restart_interval_ = 0;
};

}  // namespace

std::optional<JpegStructure> parse_jpeg_markers(std::string_view bytes) {
  return JpegMarkerParser().parse(bytes, /*stops_at_first_scan=*/false);
}

std::optional<JpegStructure> parse_single_scan_jpeg_markers(std::string_view bytes) {
  return JpegMarkerParser().parse(bytes, /*stops_at_first_scan=*/true);
}

}  // namespace pga::image
