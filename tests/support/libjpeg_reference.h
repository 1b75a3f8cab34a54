#pragma once

// libjpeg-turbo as an encoder of test files, and as the reference for read_first_coefficients. The
// fuzzer also uses this header, so it does not depend on GoogleTest.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

// jpeglib.h requires <cstdio>, and jerror.h requires jpeglib.h.
#include <jpeglib.h>

#include <jerror.h>

#include "image/codecs/jpeg/jpeg_coefficients.h"

namespace pga::image {

struct JpegEncoding {
  enum Scans { kOne, kOneForEachComponent, kProgressive };
  J_COLOR_SPACE stored = JCS_YCbCr;
  int luma_horizontal_sampling = 2;  // Chroma sampling factors are 1.
  int luma_vertical_sampling = 2;
  Scans scans = kOne;
  int restart_interval = 0;
  int quality = 90;
  bool arithmetic = false;
};

// `samples` are grayscale, RGB or CMYK, according to `encoding.stored`.
inline std::string write_jpeg(std::span<const uint8_t> samples, int width,
                              const JpegEncoding& encoding) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* data = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &data, &size);
  const bool is_cmyk = encoding.stored == JCS_CMYK || encoding.stored == JCS_YCCK;
  const bool is_gray = encoding.stored == JCS_GRAYSCALE;
  info.input_components = is_cmyk ? 4 : is_gray ? 1 : 3;
  info.in_color_space = is_cmyk ? JCS_CMYK : is_gray ? JCS_GRAYSCALE : JCS_RGB;
  const size_t row_bytes = static_cast<size_t>(width) * info.input_components;
  info.image_width = width;
  info.image_height = samples.size() / row_bytes;
  jpeg_set_defaults(&info);
  jpeg_set_colorspace(&info, encoding.stored);
  jpeg_set_quality(&info, encoding.quality, TRUE);
  info.comp_info[0].h_samp_factor = encoding.luma_horizontal_sampling;
  info.comp_info[0].v_samp_factor = encoding.luma_vertical_sampling;
  info.restart_interval = encoding.restart_interval;
  info.arith_code = encoding.arithmetic;
  const jpeg_scan_info component_scans[] = {{1, {0}, 0, 63}, {1, {1}, 0, 63}, {1, {2}, 0, 63}};
  if (encoding.scans == JpegEncoding::kProgressive) jpeg_simple_progression(&info);
  if (encoding.scans == JpegEncoding::kOneForEachComponent) {
    info.scan_info = component_scans;
    info.num_scans = info.input_components;
    info.optimize_coding = TRUE;
  }
  jpeg_start_compress(&info, TRUE);
  while (info.next_scanline < info.image_height) {
    auto* row = const_cast<uint8_t*>(&samples[info.next_scanline * row_bytes]);
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  const std::string file(data, data + size);
  std::free(data);
  return file;
}

// Returns a file for each sampling, scan layout and restart interval that our decoder supports. The
// noise increases toward the bottom, so that blocks range from no to all nonzero coefficients.
inline std::vector<std::string> make_jpegs_of_all_layouts(int width, int height) {
  std::vector<uint8_t> samples(size_t{3} * width * height);
  for (size_t i = 0; i < samples.size(); ++i) {
    samples[i] = i / 3 % width + (i * i * 2654435761U >> 13) % (1 + 256 * i / samples.size());
  }
  constexpr JpegEncoding kSamplings[] = {
      {JCS_YCbCr, 1, 1}, {JCS_YCbCr, 2, 1}, {JCS_YCbCr, 1, 2},     {JCS_YCbCr, 2, 2},
      {JCS_YCbCr, 4, 1}, {JCS_YCbCr, 4, 2}, {JCS_GRAYSCALE, 1, 1}, {JCS_GRAYSCALE, 2, 2}};
  std::vector<std::string> files;
  for (JpegEncoding encoding : kSamplings) {
    const auto input =
        std::span(samples).last(samples.size() / (encoding.stored == JCS_YCbCr ? 1 : 3));
    for (const auto scans :
         {JpegEncoding::kOne, JpegEncoding::kOneForEachComponent, JpegEncoding::kProgressive}) {
      for (const int restart_interval : {0, 3}) {
        encoding.scans = scans;
        encoding.restart_interval = restart_interval;
        encoding.quality = std::array{30, 100, 75, 90, 98}[files.size() % 5];
        files.push_back(write_jpeg(input, width, encoding));
      }
    }
  }
  return files;
}

class LibjpegCoefficients {
 public:
  explicit LibjpegCoefficients(std::string_view file) {
    info_.err = jpeg_std_error(&errors_);
    errors_.error_exit = [](j_common_ptr) {
      throw std::runtime_error("libjpeg rejected the file");
    };
    errors_.emit_message = [](j_common_ptr info, int level) {
      if (level < 0 && info->err->msg_code != JWRN_EXTRANEOUS_DATA) ++info->err->num_warnings;
    };
    jpeg_create_decompress(&info_);
    jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    try {
      jpeg_read_header(&info_, TRUE);
      planes_ = jpeg_read_coefficients(&info_);
    } catch (const std::runtime_error&) {
      planes_ = nullptr;
    }
  }
  LibjpegCoefficients(const LibjpegCoefficients&) = delete;
  LibjpegCoefficients& operator=(const LibjpegCoefficients&) = delete;
  ~LibjpegCoefficients() { jpeg_destroy_decompress(&info_); }

  bool is_valid() const { return planes_ != nullptr && errors_.num_warnings == 0; }

  // Compares `actual` with libjpeg's first `count` coefficients in zigzag order; count <= 6.
  int get_max_difference(const std::vector<JpegCoefficients>& actual, int count) {
    constexpr int kZigzag[] = {0, 1, 8, 16, 9, 2};
    int max_difference = 0;
    for (int c = 0; c < info_.num_components; ++c) {
      const JpegCoefficients& plane = actual.at(c);
      for (size_t y = 0; y < info_.comp_info[c].height_in_blocks; ++y) {
        const JBLOCK* row = *info_.mem->access_virt_barray(reinterpret_cast<j_common_ptr>(&info_),
                                                           planes_[c], y, 1, FALSE);
        for (size_t x = 0; x < info_.comp_info[c].width_in_blocks; ++x) {
          for (int k = 0; k < std::min(count, plane.coefficient_count); ++k) {
            const int value =
                plane.values.at((y * plane.width_in_blocks + x) * plane.coefficient_count + k);
            max_difference = std::max(max_difference, std::abs(value - row[x][kZigzag[k]]));
          }
        }
      }
    }
    return max_difference;
  }

 private:
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jvirt_barray_ptr* planes_ = nullptr;
};

}  // namespace pga::image
