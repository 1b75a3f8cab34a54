#include "image/codecs/jpeg_2000_header.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "common/text.h"
#include "image/codecs/decoder.h"
#include "image/codecs/metadata.h"
#include "spec/image_limits.h"

namespace pga::image {
namespace {

// Finds the first box whose type and contents, concatenated, begin with `start`. Returns the data
// after that prefix.
std::string_view find_jp2_box(std::string_view boxes, std::string_view start) {
  while (boxes.size() >= 16) {
    const bool has_long_size = read_uint(boxes, 0, 4) == 1;
    const size_t size = read_uint(boxes, has_long_size ? 12 : 0, 4);
    const std::string_view contents = boxes.substr(has_long_size ? 16 : 8);
    if (boxes.substr(4, 4) == start.substr(0, 4) && contents.starts_with(start.substr(4))) {
      return contents.substr(start.size() - 4);
    }
    if (size < 8 || size > boxes.size()) break;
    boxes.remove_prefix(size);
  }
  return {};
}

void require_valid_jpeg_2000(bool condition) {
  if (!condition) throw make_damaged_image_error(kJpeg2000Name);
}

// ITU-T T.800, table A.15. A code block cannot be larger than its precinct's part of a subband.
double get_code_blocks_per_pixel(std::string_view coding, bool has_precincts) {
  const auto read_field = [&](size_t offset) {
    return static_cast<int>(read_uint(coding, offset, 1));
  };
  const int level_count = read_field(0);
  double blocks = 0;
  for (int level = 0; level <= level_count; ++level) {
    const int precinct = has_precincts ? read_field(5 + level) : 0xFF;
    const int log_width = std::min(read_field(1) + 2, std::max((precinct & 15) - 1, 0));
    const int log_height = std::min(read_field(2) + 2, std::max((precinct >> 4) - 1, 0));
    blocks += std::ldexp(1, -2 * (level_count - level) - log_width - log_height);
  }
  return blocks;
}

enum Jpeg2000Marker {
  kCodingStyleDefault = 0xFF52,
  kCodingStyleComponent = 0xFF53,
  kStartOfTile = 0xFF90
};

// Reads the COD and COC segments. Returns the rest of the stream, from the first tile on.
std::string_view read_coding_styles(std::string_view segments, size_t component_count,
                                    Jpeg2000Header& header) {
  while (read_uint(segments, 0, 2) != kStartOfTile) {
    const uint32_t marker = read_uint(segments, 0, 2);
    const size_t size = 2 + read_uint(segments, 2, 2);
    require_valid_jpeg_2000(size >= 4 && size <= segments.size());
    if (marker == kCodingStyleDefault || marker == kCodingStyleComponent) {
      const auto [flags, start] =
          marker == kCodingStyleDefault ? std::pair(4, 9U) : std::pair(5, 6U);
      require_valid_jpeg_2000(size > start);
      const std::string_view coding = segments.substr(start);
      const double blocks =
          get_code_blocks_per_pixel(coding, read_uint(segments, flags, 1) % 2 != 0);
      header.max_reduction_level = std::min(header.max_reduction_level, read_uint(coding, 0, 1));
      header.max_code_blocks =
          std::max(header.max_code_blocks,
                   blocks * static_cast<double>(component_count * header.width * header.height));
    }
    segments.remove_prefix(size);
  }
  return segments;
}

// OpenJPEG decodes a missing tile as black, without a warning.
void require_every_tile(std::string_view tile_parts, size_t tile_count) {
  constexpr size_t kMinTilePartBytes = 12;
  require_valid_jpeg_2000(tile_count <= tile_parts.size() / kMinTilePartBytes);
  std::vector<bool> seen(tile_count);
  while (read_uint(tile_parts, 0, 2) == kStartOfTile) {
    const size_t tile = read_uint(tile_parts, 4, 2);
    const size_t declared_size = read_uint(tile_parts, 6, 4);
    const size_t size = declared_size == 0 ? tile_parts.size() : declared_size;
    require_valid_jpeg_2000(tile < tile_count && size >= kMinTilePartBytes &&
                            size <= tile_parts.size());
    seen[tile] = true;
    tile_parts.remove_prefix(size);
  }
  require_valid_jpeg_2000(std::find(seen.begin(), seen.end(), false) == seen.end());
}

}  // namespace

Jpeg2000Header read_jpeg_2000_header(std::string_view file) {
  Jpeg2000Header header{.is_jp2 = !file.starts_with('\xFF'), .max_reduction_level = 32};
  const std::string_view stream = header.is_jp2 ? find_jp2_box(file, "jp2c") : file;
  const auto read_field = [&](size_t offset) -> size_t { return read_uint(stream, offset, 4); };
  require_valid_jpeg_2000(stream.size() > 42 && stream.starts_with("\xFF\x4F\xFF\x51"));
  require_valid_jpeg_2000(read_field(8) > read_field(16) && read_field(12) > read_field(20));
  header.width = read_field(8) - read_field(16);
  header.height = read_field(12) - read_field(20);
  check_pixel_count(header.width, header.height);

  const auto count_tiles = [&](size_t axis) {
    const size_t tile = read_field(24 + axis);
    const size_t tile_offset = read_field(32 + axis);
    require_valid_jpeg_2000(tile > 0 && tile_offset <= read_field(16 + axis));
    return (read_field(8 + axis) - tile_offset + tile - 1) / tile;
  };
  header.tile_count = count_tiles(0) * count_tiles(4);

  const std::string_view boxes = header.is_jp2 ? file : "";
  const std::string_view header_box = find_jp2_box(boxes, "jp2h");
  const size_t component_count = read_uint(stream, 40, 2);
  header.plane_count = component_count + read_uint(find_jp2_box(header_box, "pclr"), 2, 1);
  if (header.plane_count > 8) {
    throw make_unsupported_variant_error(
        kJpeg2000Name, format_text("It has {} components; the limit is 8.", header.plane_count));
  }
  header.max_profile_bytes = boxes.empty() ? 0 : file.size() - stream.size();
  header.orientation = read_exif_orientation(find_jp2_box(boxes, "uuidJpgTiffExif->JP2"));
  require_every_tile(read_coding_styles(stream.substr(2), component_count, header),
                     header.tile_count);
  return header;
}

}  // namespace pga::image
