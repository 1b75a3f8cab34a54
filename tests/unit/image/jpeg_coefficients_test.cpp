#include "image/codecs/jpeg/jpeg_coefficients.h"

#include <gtest/gtest.h>

#include <random>

#include "support/libjpeg_reference.h"
#include "support/test_images.h"

namespace pga::image {
namespace {

// Returns the maximum difference, or -1 if either decoder rejects the file.
int compare_with_libjpeg(const std::string& file, int coefficient_count, int compared_count) {
  const auto structure = parse_jpeg_markers(file);
  if (!structure) return -1;
  const std::vector<int> counts(structure->components.size(), coefficient_count);
  const auto actual = read_first_coefficients(*structure, counts);
  LibjpegCoefficients reference(file);
  return actual && reference.is_valid() ? reference.get_max_difference(*actual, compared_count)
                                        : -1;
}

bool is_progressive(const std::string& file) {
  return file.contains("\xFF\xC2");
}

// At the largest size, scans are longer than JpegScanBuffer's window.
TEST(JpegCoefficients, MatchLibjpegInEveryLayout) {
  constexpr int kTwoRefinements = 3;
  for (const auto& [width, height] : {std::pair(1, 1), {41, 27}, {203, 170}}) {
    for (const std::string& file : make_jpegs_of_all_layouts(width, height)) {
      ASSERT_EQ(compare_with_libjpeg(file, 1, 1), 0) << width;
      ASSERT_EQ(compare_with_libjpeg(file, 5, 1), 0) << width;
      ASSERT_LE(compare_with_libjpeg(file, 5, 5), is_progressive(file) ? kTwoRefinements : 0);
    }
  }
}

TEST(JpegCoefficients, MatchLibjpegOrAreRejectedAfterCorruption) {
  std::mt19937 random(1);
  int accepted_count = 0;
  for (const std::string& original : make_jpegs_of_all_layouts(41, 27)) {
    for (int trial = 0; trial < 30; ++trial) {
      std::string file = original;
      file[2 + random() % (file.size() - 2)] = static_cast<char>(random());
      const int difference = compare_with_libjpeg(file, 5, is_progressive(original) ? 1 : 5);
      ASSERT_LE(difference, 0);
      accepted_count += difference == 0 ? 1 : 0;
    }
  }
  EXPECT_GT(accepted_count, 100);
}

// A block is decoded to 1 x 1 pixels for side 12, and to 2 x 2 for side 20.
TEST(ReducedIdct, IsCloseToFullDecodingInEveryLayout) {
  for (const std::string& file : make_jpegs_of_all_layouts(203, 170)) {
    const cv::Mat full = cv::imdecode(std::vector<uchar>(file.begin(), file.end()), 1);
    const std::string lossless = encode_image(full, ".bmp");
    for (const int side : {12, 20}) {
      EXPECT_LT(get_mean_difference(decode_to_mat(file, side), decode_to_mat(lossless, side)), 3)
          << side;
    }
  }
}

TEST(ReducedIdct, MissingDataIsRejected) {
  for (const std::string& file : make_jpegs_of_all_layouts(203, 170)) {
    const size_t first_scan = file.find("\xFF\xDA") + 20;
    const size_t scan_end = std::min(file.find("\xFF\xC4", first_scan), file.size() - 2);
    const size_t half = (scan_end - first_scan) / 2;
    const std::string with_gap = std::string(file).erase(first_scan + half, half);
    EXPECT_THROW(decode_to_mat(with_gap, 12), Error);
    EXPECT_THROW(decode_to_mat(file.substr(0, file.size() - 10), 12), Error);
  }
}

}  // namespace
}  // namespace pga::image
