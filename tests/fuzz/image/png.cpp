// Compares the PNG fast path with libpng. A mutated file would rarely pass its checksums, so the
// input is the parts of a PNG: width, height, color type, and the filtered rows.

#include <libdeflate.h>
#include <png.h>

#include <algorithm>
#include <boost/endian/buffers.hpp>

#include "fuzz/fuzz.h"
#include "image/codecs/decoder.h"
#include "image/codecs/png_fast_path.h"
#include "image/transform/resize.h"

namespace pga::fuzz {
namespace {

constexpr size_t kHeaderBytes = 3;
constexpr const char* kSignature = "\x89PNG\r\n\x1A\n";
constexpr image::ResizeTarget kTarget{8};

std::string encode_number(uint32_t value) {
  const boost::endian::big_uint32_buf_t buffer(value);
  return {reinterpret_cast<const char*>(buffer.data()), sizeof buffer};
}

std::string make_chunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  return encode_number(data.size()) + body +
         encode_number(libdeflate_crc32(0, body.data(), body.size()));
}

std::string compress_rows(std::string_view rows) {
  static const auto compressor =
      image::take_ownership(libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  std::string compressed(libdeflate_zlib_compress_bound(compressor.get(), rows.size()), '\0');
  compressed.resize(libdeflate_zlib_compress(compressor.get(), rows.data(), rows.size(),
                                             compressed.data(), compressed.size()));
  return compressed;
}

std::string make_file(size_t width, size_t height, image::PixelLayout layout,
                      std::string_view rows) {
  const auto color_type =
      static_cast<char>((layout.color_count == 3 ? 2 : 0) + (layout.has_alpha ? 4 : 0));
  const std::string compressed = compress_rows(rows);
  const size_t half = compressed.size() / 2;
  return kSignature +
         make_chunk("IHDR", encode_number(width) + encode_number(height) +
                                std::string{8, color_type, 0, 0, 0}) +
         make_chunk("IDAT", compressed.substr(0, half)) +
         make_chunk("IDAT", compressed.substr(half)) + make_chunk("IEND", "");
}

std::optional<image::Raster> read_with_libpng(std::string_view file, image::PixelLayout layout) {
  png_image png{.version = PNG_IMAGE_VERSION};
  if (png_image_begin_read_from_memory(&png, file.data(), file.size()) == 0) return std::nullopt;
  std::vector<uint8_t> samples(PNG_IMAGE_SIZE(png));
  if (png_image_finish_read(&png, nullptr, samples.data(), 0, nullptr) == 0) return std::nullopt;
  return image::resize_image(samples.data(), samples.size() / png.height,
                             image::make_extent(png.width, png.height), layout, kTarget);
}

}  // namespace

std::vector<std::string> make_seeds() {
  constexpr int kFilterCount = 5;
  std::vector<std::string> inputs;
  for (char kind = 0; kind < 4; ++kind) {
    std::string& input = inputs.emplace_back(std::string{6, kFilterCount - 1, kind});
    for (char filter = 0; filter < kFilterCount; ++filter) {
      input += filter;
      for (int i = 0; i < 7 * (kind + 1); ++i) input += static_cast<char>(i * 37 + filter * 91);
    }
  }
  return inputs;
}

void check_input(std::string_view input) {
  if (input.size() < kHeaderBytes) return;
  const size_t width = 1 + static_cast<uint8_t>(input[0]);
  const size_t height = 1 + static_cast<uint8_t>(input[1]);
  const image::PixelLayout layout{.color_count = (input[2] & 2) != 0 ? 3 : 1,
                                  .has_alpha = (input[2] & 1) != 0};
  // Use the raw input, after a valid signature, to fuzz the chunk reader and the decompressor.
  image::decode_png_fast(kSignature + std::string(input), width, height, layout, kTarget);

  const std::string file = make_file(width, height, layout, input.substr(kHeaderBytes));
  const auto actual = image::decode_png_fast(file, width, height, layout, kTarget);
  if (!actual) return;
  const auto expected = read_with_libpng(file, layout);
  require(expected && std::ranges::equal(actual->get_samples(), expected->get_samples()),
          "the pixels are libpng's");
}

}  // namespace pga::fuzz
