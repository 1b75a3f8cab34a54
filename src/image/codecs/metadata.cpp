#include "image/codecs/metadata.h"

namespace pga::image {

uint32_t read_uint(std::string_view bytes, size_t offset, size_t size, std::endian order) {
  if (offset + size > bytes.size()) return 0;
  uint32_t value = 0;
  for (size_t i = 0; i < size; ++i) {
    const size_t position = offset + (order == std::endian::big ? i : size - 1 - i);
    value = value << 8 | static_cast<uint8_t>(bytes[position]);
  }
  return value;
}

// An EXIF block is a TIFF file. The orientation tag is in its first directory.
int read_exif_orientation(std::string_view exif) {
  constexpr uint32_t kMagic = 42;
  constexpr uint32_t kOrientationTag = 274;
  constexpr uint32_t kLongType = 4;  // The standard requires SHORT, but some writers use LONG.
  constexpr size_t kEntryBytes = 12;
  if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
  const std::endian order = exif.starts_with("MM") ? std::endian::big : std::endian::little;
  const auto read_field = [&](size_t offset, size_t size) {
    return read_uint(exif, offset, size, order);
  };

  if (read_field(2, 2) != kMagic) return 1;
  const size_t directory = read_field(4, 4);
  for (size_t i = 0, entry_count = read_field(directory, 2); i < entry_count; ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (read_field(entry, 2) != kOrientationTag) continue;
    const uint32_t value = read_field(entry + 8, read_field(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace pga::image
