#pragma once

// Generates image files that OpenCV cannot write.

#include <jxl/encode_cxx.h>
#include <lcms2.h>
#include <libheif/heif.h>

#include <map>
#include <string>

#include "support/libjpeg_reference.h"
#include "support/test_images.h"

namespace pga::image {

using namespace std::string_literals;

inline std::string encode_big_endian(uint32_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

// make_tiff returns a TIFF file with one directory of SHORT `fields`, and `data` at this offset.
inline constexpr int kTiffDataOffset = 256;
inline std::string make_tiff(const std::map<int, int>& fields, const std::string& data = {}) {
  std::string file = "MM\0*"s + encode_big_endian(8, 4) + encode_big_endian(fields.size(), 2);
  for (const auto& [tag, value] : fields) {
    file += encode_big_endian(tag, 2) + encode_big_endian(3, 2) + encode_big_endian(1, 4) +
            encode_big_endian(value << 16, 4);
  }
  file.resize(kTiffDataOffset);
  return file + data;
}

inline std::string make_png_chunk(const std::string& type_and_data) {
  uint32_t crc = ~0U;
  for (const char byte : type_and_data) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
  }
  return encode_big_endian(type_and_data.size() - 4, 4) + type_and_data +
         encode_big_endian(~crc, 4);
}
inline constexpr size_t kPngHeaderEnd = 33;

// Returns the pixels that a file with this EXIF `orientation` stores for the image `upright`.
inline cv::Mat to_stored_orientation(const cv::Mat& upright, int orientation) {
  cv::Mat pixels = upright.clone();
  const int mirror = (orientation - 1) % 4;
  if (mirror == 1 || mirror == 2) cv::flip(pixels, pixels, 1);
  if (mirror == 2 || mirror == 3) cv::flip(pixels, pixels, 0);
  return orientation >= 5 ? pixels.t() : pixels;
}

inline std::string make_avif(const cv::Mat& pixels, int orientation,
                             heif_color_primaries primaries = heif_color_primaries_unspecified) {
  heif_context* context = heif_context_alloc();
  heif_encoder* encoder = nullptr;
  heif_context_get_encoder_for_format(context, heif_compression_AV1, &encoder);
  heif_encoder_set_lossy_quality(encoder, 90);
  heif_image* image = nullptr;
  heif_image_create(pixels.cols, pixels.rows, heif_colorspace_RGB, heif_chroma_interleaved_RGB,
                    &image);
  heif_image_add_plane(image, heif_channel_interleaved, pixels.cols, pixels.rows, 8);
  int stride = 0;
  uint8_t* plane = heif_image_get_plane(image, heif_channel_interleaved, &stride);
  cv::Mat rgb(pixels.size(), CV_8UC3, plane, stride);
  cv::mixChannels(pixels, rgb, {0, 2, 1, 1, 2, 0});
  heif_encoding_options* options = heif_encoding_options_alloc();
  options->image_orientation = static_cast<heif_orientation>(orientation);
  heif_color_profile_nclx* nclx = heif_nclx_color_profile_alloc();
  nclx->color_primaries = primaries;
  options->output_nclx_profile = nclx;
  options->macOS_compatibility_workaround_no_nclx_profile = 0;
  heif_context_encode_image(context, image, encoder, options, nullptr);

  std::string file;
  heif_writer writer{1, [](heif_context*, const void* data, size_t size, void* out) {
                       static_cast<std::string*>(out)->append(static_cast<const char*>(data), size);
                       return heif_error_success;
                     }};
  heif_context_write(context, &writer, &file);
  heif_nclx_color_profile_free(nclx);
  heif_encoding_options_free(options);
  heif_image_release(image);
  heif_encoder_release(encoder);
  heif_context_free(context);
  return file;
}

inline std::string make_cmyk_jpeg(const cv::Vec4b& inverted_cmyk, J_COLOR_SPACE stored) {
  const cv::Mat pixels(16, 16, CV_8UC4, cv::Scalar(inverted_cmyk));
  return write_jpeg({pixels.datastart, pixels.dataend}, pixels.cols, {stored});
}

// The file has one frame, which may be larger than the image.
inline std::string make_jpeg_xl(const cv::Mat& frame, cv::Size image_size, int orientation) {
  const JxlEncoderPtr encoder = JxlEncoderMake(nullptr);
  JxlBasicInfo info;
  JxlEncoderInitBasicInfo(&info);
  info.xsize = image_size.width;
  info.ysize = image_size.height;
  info.orientation = static_cast<JxlOrientation>(orientation);
  info.uses_original_profile = JXL_TRUE;
  JxlEncoderSetBasicInfo(encoder.get(), &info);
  JxlEncoderFrameSettings* settings = JxlEncoderFrameSettingsCreate(encoder.get(), nullptr);
  JxlEncoderSetFrameLossless(settings, JXL_TRUE);
  JxlEncoderFrameSettingsSetOption(settings, JXL_ENC_FRAME_SETTING_EFFORT, 2);
  JxlFrameHeader header;
  JxlEncoderInitFrameHeader(&header);
  header.layer_info.have_crop = frame.size() != image_size;
  header.layer_info.xsize = frame.cols;
  header.layer_info.ysize = frame.rows;
  JxlEncoderSetFrameHeader(settings, &header);
  cv::Mat rgb(frame.size(), CV_8UC3);
  cv::mixChannels(frame, rgb, {0, 2, 1, 1, 2, 0});
  const JxlPixelFormat format{3, JXL_TYPE_UINT8};
  JxlEncoderAddImageFrame(settings, &format, rgb.data, rgb.total() * 3);
  JxlEncoderCloseInput(encoder.get());

  std::string file(1 << 20, '\0');
  auto* next = reinterpret_cast<uint8_t*>(file.data());
  size_t available_bytes = file.size();
  EXPECT_EQ(JxlEncoderProcessOutput(encoder.get(), &next, &available_bytes), JXL_ENC_SUCCESS);
  return file.substr(0, file.size() - available_bytes);
}

inline std::string serialize_profile(cmsHPROFILE profile) {
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile, nullptr, &size);
  std::string bytes(size, '\0');
  cmsSaveProfileToMem(profile, bytes.data(), &size);
  cmsCloseProfile(profile);
  return bytes;
}

// An ICC profile with gamma 1, in which level 55 is sRGB's 128.
inline std::string make_linear_profile(bool is_gray) {
  cmsToneCurve* linear_curve = cmsBuildGamma(nullptr, 1);
  cmsToneCurve* curves[] = {linear_curve, linear_curve, linear_curve};
  const cmsCIExyY d65_white_point{0.3127, 0.3290, 1};
  const cmsCIExyYTRIPLE primaries{{0.64, 0.33, 1}, {0.30, 0.60, 1}, {0.15, 0.06, 1}};
  std::string bytes =
      serialize_profile(is_gray ? cmsCreateGrayProfile(cmsD50_xyY(), linear_curve)
                                : cmsCreateRGBProfile(&d65_white_point, &primaries, curves));
  cmsFreeToneCurve(linear_curve);
  return bytes;
}

inline std::string make_jpeg_with_profile(const cv::Mat& pixels, const std::string& profile) {
  const std::string segment = "ICC_PROFILE\0\1\1"s + profile;
  return encode_image(pixels, ".jpg")
      .insert(2, "\xFF\xE2" + encode_big_endian(segment.size() + 2, 2) + segment);
}

inline std::string make_jpeg_declaring_size(int side, int progressive = 0) {
  std::string file =
      encode_image(make_noise(), ".jpg", {cv::IMWRITE_JPEG_PROGRESSIVE, progressive});
  const size_t frame = file.find(progressive ? "\xFF\xC2" : "\xFF\xC0");
  return file.replace(frame + 5, 4, encode_big_endian(side, 2) + encode_big_endian(side, 2));
}

inline std::string make_png_declaring_size(int side, int interlaced = 0) {
  const std::string header = "IHDR" + encode_big_endian(side, 4) + encode_big_endian(side, 4) +
                             "\x08\2\0\0"s + encode_big_endian(interlaced, 1);
  return encode_image(make_noise(), ".png").replace(8, kPngHeaderEnd - 8, make_png_chunk(header));
}

}  // namespace pga::image
