#include "image/codecs/png_fast_path.h"

#include <libdeflate.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>

#include "image/allocation.h"
#include "image/codecs/png_chunks.h"
#include "image/transform/resize.h"

namespace pga::image {
namespace {

// Returns an empty string if a checksum does not match.
std::string concatenate_idat_chunks(std::string_view file) {
  std::string compressed;
  compressed.reserve(file.size());
  PngChunkReader chunks(file);
  for (bool has_chunk = chunks.find_next("IDAT"); has_chunk && chunks.get_type() == "IDAT";
       has_chunk = chunks.advance()) {
    const std::string_view checksummed = chunks.get_checksummed_bytes();
    if (libdeflate_crc32(0, checksummed.data(), checksummed.size()) != chunks.get_checksum()) {
      return {};
    }
    compressed += chunks.get_data();
  }
  return compressed;
}

// One pixel's samples, widened to 16 bits for sums. Vector operators are branchless, which avoids
// mispredictions on photographic data.
using PngPixel = int16_t __attribute__((vector_size(16)));

// Returns the argument nearest to left + above - upper_left. Ties go to the earlier argument.
PngPixel predict_paeth(PngPixel left, PngPixel above, PngPixel upper_left) {
  const PngPixel pivot = 3 * upper_left - above - left;
  const PngPixel low = left < above ? left : above;
  const PngPixel high = left < above ? above : left;
  const PngPixel low_or_upper_left = pivot < high ? upper_left : low;
  return low < pivot ? low_or_upper_left : high;
}

// Reads up to seven bytes past the pixel.
PngPixel load_png_pixel(const uint8_t* samples) {
  uint8_t __attribute__((vector_size(8))) bytes;
  std::memcpy(&bytes, samples, sizeof bytes);
  return __builtin_convertvector(bytes, PngPixel);
}

// Writes up to seven bytes past the row.
void add_predictions(const uint8_t* in, const uint8_t* previous, size_t size, size_t channel_count,
                     uint8_t* out, const auto& predict) {
  PngPixel left{};
  PngPixel upper_left{};
  for (size_t i = 0; i < size; i += channel_count) {
    const PngPixel above = load_png_pixel(previous + i);
    left = (load_png_pixel(in + i) + predict(left, above, upper_left)) & 255;
    upper_left = above;
    const auto bytes = __builtin_convertvector(left, uint8_t __attribute__((vector_size(8))));
    std::memcpy(out + i, &bytes, sizeof bytes);
  }
}

// Section 9 of the PNG standard. `in` starts with the filter type. Returns false if that is
// invalid.
bool undo_png_filter(const uint8_t* in, const uint8_t* previous, size_t size, size_t channel_count,
                     uint8_t* out) {
  enum Filter { kNone, kSub, kUp, kAverage, kPaeth };
  const int filter = *in++;
  const auto unfilter = [&](const auto& predict) {
    add_predictions(in, previous, size, channel_count, out, predict);
  };
  switch (filter) {
    case kNone:
      std::memcpy(out, in, size);
      return true;
    case kSub:
      unfilter([](PngPixel left, PngPixel, PngPixel) { return left; });
      return true;
    case kUp:
      std::transform(in, in + size, previous, out, std::plus<uint8_t>());
      return true;
    case kAverage:
      unfilter([](PngPixel left, PngPixel above, PngPixel) { return (left + above) >> 1; });
      return true;
    case kPaeth:
      unfilter([](auto... neighbors) { return predict_paeth(neighbors...); });
      return true;
    default:
      return false;
  }
}

}  // namespace

std::optional<Raster> decode_png_fast(std::string_view file, size_t width, size_t height,
                                      PixelLayout layout, ResizeTarget target) {
  constexpr size_t kPaddingBytes = 8;
  const size_t row_bytes = width * layout.get_channel_count();
  const size_t size = (1 + row_bytes) * height;
  const std::string compressed = concatenate_idat_chunks(file);
  const ZeroedBuffer filtered(size + kPaddingBytes);
  const auto inflater =
      take_ownership(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (libdeflate_zlib_decompress(inflater.get(), compressed.data(), compressed.size(),
                                 filtered.data(), size, nullptr) != LIBDEFLATE_SUCCESS) {
    return std::nullopt;
  }
  RowResizer resizer(make_extent(width, height), layout, target);
  const ZeroedBuffer rows(2 * (row_bytes + kPaddingBytes));
  uint8_t* row = rows.data();
  uint8_t* previous = row + row_bytes + kPaddingBytes;
  for (size_t offset = 0; offset < size; offset += 1 + row_bytes, std::swap(row, previous)) {
    if (!undo_png_filter(filtered.data() + offset, previous, row_bytes, layout.get_channel_count(),
                         row)) {
      return std::nullopt;
    }
    resizer.add_row(row);
  }
  return resizer.finish();
}

}  // namespace pga::image
