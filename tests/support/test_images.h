#pragma once

// Generated test images, and helpers that decode and compare them.

#include <gtest/gtest.h>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "image/decode.h"

namespace pga::image {

inline constexpr int kSide = 32;

// Returns BGR pixels, like every cv::Mat in these tests.
inline cv::Mat decode_to_mat(std::string_view bytes, int side = kSide) {
  cv::Mat pixels(side, side, CV_8UC3);
  decode_square(bytes, side, {pixels.data, pixels.total() * 3});
  pixels.forEach<cv::Vec3b>([](cv::Vec3b& pixel, const int*) { std::swap(pixel[0], pixel[2]); });
  return pixels;
}

inline cv::Vec3b decode_center_pixel(std::string_view bytes) {
  return decode_to_mat(bytes).at<cv::Vec3b>(kSide / 2, kSide / 2);
}

inline double get_mean_difference(const cv::Mat& a, const cv::Mat& b) {
  return cv::norm(a, b, cv::NORM_L1) / static_cast<double>(a.total() * a.channels());
}

inline double get_max_difference(const cv::Vec3b& a, const cv::Vec3b& b) {
  return cv::norm(cv::Vec3i(a) - cv::Vec3i(b), cv::NORM_INF);
}

// Expects decoding to throw an Error of class 22 with a hint, and returns it.
inline Error get_decode_error(std::string_view bytes) {
  try {
    decode_to_mat(bytes);
  } catch (const Error& error) {
    EXPECT_TRUE(error.sqlstate().starts_with("22")) << error.what();
    EXPECT_FALSE(error.hint().empty()) << error.what();
    return error;
  }
  ADD_FAILURE() << "decoded " << bytes.size() << " bytes";
  return {"", ""};
}

inline testing::AssertionResult is_rejected_with(std::string_view bytes,
                                                 std::string_view expected_text) {
  const std::string message = get_decode_error(bytes).what();
  if (message.contains(expected_text)) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << '"' << message << "\" does not say \"" << expected_text << '"';
}

// Smooth, and different in every corner.
inline cv::Mat make_gradient(int width = 96, int height = 64) {
  cv::Mat pixels(height, width, CV_8UC3);
  pixels.forEach<cv::Vec3b>([&](cv::Vec3b& pixel, const int* position) {
    pixel = cv::Vec3i(40, 255 * position[0] / height, 255 * position[1] / width);
  });
  return pixels;
}

inline cv::Mat make_noise(int width = 96, int height = 64) {
  cv::Mat pixels(height, width, CV_8UC3);
  cv::RNG(1).fill(pixels, cv::RNG::UNIFORM, 0, 256);
  return pixels;
}

inline std::string encode_image(const cv::Mat& pixels, const std::string& extension,
                                const std::vector<int>& settings = {}) {
  std::vector<uchar> bytes;
  EXPECT_TRUE(cv::imencode(extension, pixels, bytes, settings)) << extension;
  return {bytes.begin(), bytes.end()};
}

inline std::string encode_with_metadata(const cv::Mat& pixels, const std::string& extension,
                                        cv::ImageMetadataType type, std::string_view metadata) {
  const std::vector<std::vector<uchar>> blocks = {{metadata.begin(), metadata.end()}};
  std::vector<uchar> bytes;
  EXPECT_TRUE(cv::imencodeWithMetadata(extension, pixels, {type}, blocks, bytes)) << extension;
  return {bytes.begin(), bytes.end()};
}

}  // namespace pga::image
