// The JPEG kernels against the CPU's decoder.

#include <ATen/ops/full.h>
#include <gtest/gtest.h>

#include "common/error.h"
#include "gpu/simulated_gpu.h"
#include "gpu/test_images.h"
#include "nn/gpu/image_input.h"

namespace pga::gpu {
namespace {

using image::JpegEncoding;

// As tensors on the host.
DecodedJpegs decode_on_gpu(std::span<const Jpeg> jpegs, int side) {
  DecodedJpegs result;
  get_test_gpu().run_on_stream([&](int) {
    const DecodedJpegs decoded = decode_jpegs(get_test_gpu(), jpegs, side);
    result = {decoded.images.cpu(), decoded.is_valid.cpu()};
  });
  return result;
}

DecodedJpegs decode_files(const std::vector<std::string>& files, int side) {
  std::vector<Jpeg> jpegs;
  std::ranges::transform(files, std::back_inserter(jpegs), parse_jpeg);
  return decode_on_gpu(jpegs, side);
}

// libjpeg rounds after each step, and the kernels only where they store bytes.
void expect_match_with_cpu(const std::vector<std::string>& files, int side) {
  const DecodedJpegs decoded = decode_files(files, side);
  for (int i = 0; i < std::ssize(files); ++i) {
    ASSERT_TRUE(decoded.is_valid[i].item<bool>()) << "file " << i;
    const at::Tensor error = decoded.images[i].to(at::kFloat).sub(decode_on_cpu(files[i], side));
    EXPECT_LT(error.abs().mean().item<double>(), 0.5) << "file " << i;
    EXPECT_LE(error.abs().max().item<double>(), 5) << "file " << i;
  }
}

std::vector<std::string> make_every_layout(int width, int height) {
  std::vector<std::string> files;
  for (JpegEncoding encoding :
       {JpegEncoding{JCS_YCbCr, 1, 1}, JpegEncoding{JCS_YCbCr, 2, 1}, JpegEncoding{JCS_YCbCr, 1, 2},
        JpegEncoding{JCS_YCbCr, 2, 2}, JpegEncoding{JCS_GRAYSCALE, 1, 1},
        JpegEncoding{JCS_GRAYSCALE, 2, 2}}) {
    for (const int restart_interval : {0, 1, 7}) {
      encoding.restart_interval = restart_interval;
      encoding.quality = std::array{30, 100, 75, 90, 98}[files.size() % 5];
      files.push_back(make_jpeg(width, height, encoding));
    }
  }
  return files;
}

TEST(GpuJpeg, EveryLayoutMatchesTheCpu) {
  for (const auto& [width, height] : {std::pair(16, 17), {41, 35}, {200, 136}}) {
    expect_match_with_cpu(make_every_layout(width, height), 72);
  }
}

// Each thread's segment is then longer than the minimum.
TEST(GpuJpeg, LargeImagesShareABatchWithSmallOnes) {
  expect_match_with_cpu({make_jpeg(1300, 430, {.quality = 98}), make_jpeg(20, 900) + "a trailer",
                         make_jpeg(8192, 24, {.restart_interval = 512})},
                        224);
}

TEST(GpuJpeg, AFlatImageSynchronizes) {
  const std::vector<uint8_t> samples(3 * 1600 * 400, 90);
  expect_match_with_cpu({image::write_jpeg(samples, 1600, {})}, 224);
}

TEST(GpuJpeg, ExifOrientationIsApplied) {
  using std::string_literals::operator""s;
  std::vector<std::string> files;
  for (char orientation = 1; orientation <= 8; ++orientation) {
    files.push_back(make_jpeg(130, 90).insert(
        2, "\xFF\xE1\0\x1E"s + "Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0"s + orientation +
               "\0\0"s));
    ASSERT_EQ(parse_jpeg(files.back()).get_frame().orientation, orientation);
  }
  expect_match_with_cpu(files, 72);
}

TEST(GpuJpeg, UnsupportedLayoutsFallBackToTheCpu) {
  EXPECT_FALSE(Jpeg::parse(make_jpeg(64, 64, {.scans = JpegEncoding::kProgressive})));
  EXPECT_FALSE(Jpeg::parse(make_jpeg(64, 64, {.scans = JpegEncoding::kOneForEachComponent})));
  EXPECT_FALSE(Jpeg::parse(make_jpeg(64, 64, {.luma_horizontal_sampling = 4})));
  EXPECT_FALSE(Jpeg::parse(make_jpeg(64, 64, {.stored = JCS_RGB})));
  EXPECT_FALSE(Jpeg::parse(make_jpeg(8193, 16)));
  EXPECT_FALSE(Jpeg::parse("not an image"));
}

std::string corrupt_file(std::string file, int trial, std::mt19937& random) {
  const size_t offset = random() % (file.size() - 3);
  if (trial % 2 == 0) file[offset] = static_cast<char>(random());
  if (trial % 4 == 1) file.erase(offset, 1);
  return trial % 4 == 3 ? file.substr(0, offset) + (trial % 8 == 3 ? "\xFF\xD9" : "") : file;
}

// The batch is decoded twice, in memory that has held other values, and must give the same bytes.
TEST(GpuJpeg, CorruptFilesAreInvalidAndExposeNoStaleMemory) {
  constexpr int kSide = 32;
  std::mt19937 random(1);
  int valid_count = 0;
  int invalid_count = 0;
  for (const std::string& original : make_every_layout(57, 43)) {
    std::vector<std::string> files;
    for (int trial = 0; trial < 60; ++trial) {
      std::string file = corrupt_file(original, trial, random);
      const std::optional<Jpeg> jpeg = Jpeg::parse(file);
      if (jpeg && jpeg->get_frame().block_count < 1000) files.push_back(std::move(file));
    }
    const DecodedJpegs decoded = decode_files(files, kSide);
    get_test_gpu().run_on_stream([](int) {
      for (const int size : {1 << 19, 1 << 20, 1 << 21}) {
        at::full({size}, 0x55, at::TensorOptions(get_test_gpu().get_device()).dtype(at::kByte));
      }
    });
    const DecodedJpegs reversed = decode_files({files.rbegin(), files.rend()}, kSide);
    EXPECT_TRUE(decoded.is_valid.equal(reversed.is_valid.flip(0)));
    for (int i = 0; i < std::ssize(files); ++i) {
      const bool is_valid = decoded.is_valid[i].item<bool>();
      ++(is_valid ? valid_count : invalid_count);
      if (!is_valid) continue;
      EXPECT_NO_THROW(decode_on_cpu(files[i], kSide));
      EXPECT_TRUE(decoded.images[i].equal(reversed.images[-1 - i]));
    }
  }
  EXPECT_GT(valid_count, 50);
  EXPECT_GT(invalid_count, 200);
}

}  // namespace
}  // namespace pga::gpu
