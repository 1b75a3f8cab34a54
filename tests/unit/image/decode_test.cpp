#include "image/decode.h"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <future>

#include "spec/image_formats.h"
#include "spec/image_limits.h"
#include "support/image_files.h"
#include "support/test_images.h"

namespace pga::image {
namespace {

class QuietOpenCv : public testing::Environment {
  void SetUp() override { disable_opencv_threads(); }
};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest's way without a main.
const auto* const environment = testing::AddGlobalTestEnvironment(new QuietOpenCv);

constexpr const char* kExtensions[] = {".jpg", ".png", ".webp", ".gif", ".tiff",
                                       ".bmp", ".jp2", ".jxl",  ".avif"};

TEST(Decode, ImageOfOutputSizeIsUnchanged) {
  const cv::Mat pixels = make_noise(kSide, kSide);
  EXPECT_EQ(get_mean_difference(decode_to_mat(encode_image(pixels, ".png")), pixels), 0);
}

TEST(Decode, DownscalingIsAntialiased) {
  cv::Mat stripes(9 * kSide, 9 * kSide, CV_8UC1);
  stripes.forEach<uchar>(
      [](uchar& level, const int* position) { level = position[1] % 3 == 0 ? 255 : 0; });
  EXPECT_LE(get_max_difference(decode_center_pixel(encode_image(stripes, ".png")), {85, 85, 85}),
            1);
}

TEST(Decode, HandlesOnePixelAndNarrowImages) {
  for (const cv::Size size : {cv::Size(1, 1), cv::Size(1, 50000), cv::Size(50000, 1)}) {
    const cv::Mat pixels(size, CV_8UC3, cv::Scalar(10, 120, 230));
    EXPECT_LE(get_max_difference(decode_center_pixel(encode_image(pixels, ".png")), {10, 120, 230}),
              1)
        << size;
  }
}

TEST(Decode, ScaledJpegDecodingStaysCloseToFullDecoding) {
  const std::string jpeg =
      encode_image(make_noise(301, 277) / 4 + make_gradient(301, 277) * 0.7, ".jpg");
  const cv::Mat full = cv::imdecode(std::vector<uchar>(jpeg.begin(), jpeg.end()), cv::IMREAD_COLOR);
  EXPECT_LT(get_mean_difference(decode_to_mat(jpeg), decode_to_mat(encode_image(full, ".png"))),
            1.5);
}

TEST(Decode, ArithmeticCodingIsRead) {
  cv::Mat gray;
  cv::extractChannel(make_gradient(), gray, 1);
  const std::string file = write_jpeg({gray.datastart, gray.dataend}, gray.cols,
                                      {.stored = JCS_GRAYSCALE, .arithmetic = true});
  EXPECT_LT(get_mean_difference(decode_to_mat(file), decode_to_mat(encode_image(gray, ".png"))), 1);
}

// Without resizing every sample is compared, and few levels cause ties in the Paeth filter.
TEST(Decode, EveryPngFilterIsUndoneExactly) {
  for (const int filter :
       {cv::IMWRITE_PNG_FILTER_NONE, cv::IMWRITE_PNG_FILTER_SUB, cv::IMWRITE_PNG_FILTER_UP,
        cv::IMWRITE_PNG_FILTER_AVG, cv::IMWRITE_PNG_FILTER_PAETH}) {
    for (const cv::Mat& pixels :
         {make_noise(kSide, kSide), cv::Mat(make_noise(kSide, kSide) / 32)}) {
      const std::string file = encode_image(pixels, ".png", {cv::IMWRITE_PNG_FILTER, filter});
      EXPECT_EQ(get_mean_difference(decode_to_mat(file), pixels), 0) << filter;
    }
  }
}

TEST(Decode, IsThreadSafe) {
  const std::string files[] = {make_jpeg_with_profile(make_noise(), make_linear_profile(false)),
                               encode_image(make_noise(), ".png"),
                               encode_image(make_noise(), ".avif")};
  const auto decode_all = [&] {
    cv::Mat all;
    for (int i = 0; i < 30; ++i) all.push_back(decode_to_mat(files[i % 3]));
    return all;
  };
  std::vector<std::future<cv::Mat>> results(4);
  for (auto& result : results) result = std::async(std::launch::async, decode_all);
  const cv::Mat expected = decode_all();
  for (auto& result : results) EXPECT_EQ(get_mean_difference(result.get(), expected), 0);
}

TEST(Orientation, ExifIsAppliedInEveryFormat) {
  const cv::Mat expected = decode_to_mat(encode_image(make_gradient(), ".png"));
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const cv::Mat stored = to_stored_orientation(make_gradient(), orientation);
    for (const char* extension : {".jpg", ".png", ".webp"}) {
      const std::string exif = make_tiff({{274, orientation}});
      const std::string file =
          encode_with_metadata(stored, extension, cv::IMAGE_METADATA_EXIF, exif);
      EXPECT_LT(get_mean_difference(decode_to_mat(file), expected), 2) << extension << orientation;
    }
    EXPECT_LT(get_mean_difference(decode_to_mat(make_avif(stored, orientation)), expected), 4)
        << orientation;
    const std::string jpeg_xl = make_jpeg_xl(stored, stored.size(), orientation);
    EXPECT_LT(get_mean_difference(decode_to_mat(jpeg_xl), expected), 1) << orientation;
  }
}

TEST(Orientation, TiffIsRotatedExactlyOnce) {
  cv::Mat upright(kSide, kSide, CV_8UC1);
  cv::RNG(1).fill(upright, cv::RNG::UNIFORM, 0, 256);
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const cv::Mat stored = to_stored_orientation(upright, orientation);
    const std::string file = make_tiff({{256, kSide},
                                        {257, kSide},
                                        {258, 8},
                                        {262, 1},
                                        {273, kTiffDataOffset},
                                        {274, orientation}},
                                       {stored.datastart, stored.dataend});
    EXPECT_EQ(
        get_mean_difference(decode_to_mat(file), decode_to_mat(encode_image(upright, ".png"))), 0)
        << orientation;
  }
}

TEST(Orientation, InvalidExifIsIgnored) {
  const cv::Mat expected = decode_to_mat(encode_image(make_gradient(), ".jpg"));
  for (const std::string& exif : {make_tiff({{274, 9}}), make_tiff({{274, 6}}).substr(0, 15),
                                  "MM\0*\xFF\xFF\xFF\xFF"s, "nonsense"s}) {
    const std::string file =
        encode_with_metadata(make_gradient(), ".jpg", cv::IMAGE_METADATA_EXIF, exif);
    EXPECT_EQ(get_mean_difference(decode_to_mat(file), expected), 0);
  }
}

TEST(Color, AlphaIsCompositedOnWhite) {
  for (const char* extension : {".png", ".webp", ".tiff", ".jxl", ".avif"}) {
    const cv::Mat transparent(64, 64, CV_8UC4, cv::Scalar(0, 0, 0, 0));
    const cv::Mat half_red(64, 64, CV_8UC4, cv::Scalar(0, 0, 200, 128));
    EXPECT_EQ(decode_center_pixel(encode_image(transparent, extension)), cv::Vec3b::all(255))
        << extension;
    if (extension == ".tiff"s) continue;  // OpenCV does not write which kind of alpha it is
    EXPECT_LE(
        get_max_difference(decode_center_pixel(encode_image(half_red, extension)), {127, 127, 227}),
        3)
        << extension;
  }
}

TEST(Color, TiffAlphaIsAppliedOnce) {
  for (const auto& [alpha_kind, pixel] : {std::pair(1, "\x64\0\0\x80"s), {2, "\xC8\0\0\x80"s}}) {
    const std::string file = make_tiff({{256, 1},
                                        {257, 1},
                                        {258, 8},
                                        {262, 2},
                                        {273, kTiffDataOffset},
                                        {277, 4},
                                        {338, alpha_kind}},
                                       pixel);
    EXPECT_LE(get_max_difference(decode_center_pixel(file), {127, 127, 227}), 1) << alpha_kind;
  }
}

TEST(Color, GrayPngColorKeyIsApplied) {
  const auto make_png_with_color_key = [](int level) {
    return encode_image(cv::Mat(8, 8, CV_8UC1, cv::Scalar(7)), ".png")
        .insert(kPngHeaderEnd, make_png_chunk("tRNS" + encode_big_endian(level, 2)));
  };
  EXPECT_EQ(decode_center_pixel(make_png_with_color_key(7)), cv::Vec3b::all(255));
  EXPECT_EQ(decode_center_pixel(make_png_with_color_key(8)), cv::Vec3b(7, 7, 7));
}

TEST(Color, HighBitDepthSamplesAreScaled) {
  const cv::Mat pixels_16_bit(64, 64, CV_16UC3, cv::Scalar(10, 120, 230) * 257);
  for (const char* extension : {".png", ".tiff"}) {
    EXPECT_EQ(decode_center_pixel(encode_image(pixels_16_bit, extension)), cv::Vec3b(10, 120, 230))
        << extension;
  }
  EXPECT_EQ(decode_center_pixel(encode_image(cv::Mat(8, 8, CV_32FC1, 0.2), ".tiff")),
            cv::Vec3b(51, 51, 51));
  const std::string white_is_zero =
      make_tiff({{256, 1}, {257, 1}, {258, 16}, {262, 0}, {273, kTiffDataOffset}}, "\0\0"s);
  EXPECT_EQ(decode_center_pixel(white_is_zero), cv::Vec3b::all(255));
}

TEST(Color, GrayAndCmykJpegBecomeRgb) {
  EXPECT_EQ(decode_center_pixel(encode_image(cv::Mat(8, 8, CV_8UC1, 90), ".jpg")),
            cv::Vec3b(90, 90, 90));
  for (const J_COLOR_SPACE stored : {JCS_CMYK, JCS_YCCK}) {
    EXPECT_LE(get_max_difference(decode_center_pixel(make_cmyk_jpeg({255, 128, 0, 200}, stored)),
                                 {0, 100, 200}),
              2);
  }
}

TEST(Color, ProfilesAreConvertedToSrgb) {
  const cv::Mat dark(16, 16, CV_8UC3, cv::Scalar::all(55));
  const std::string linear = make_linear_profile(false);
  for (const std::string& file :
       {make_jpeg_with_profile(dark, linear),
        encode_with_metadata(dark, ".webp", cv::IMAGE_METADATA_ICCP, linear),
        encode_with_metadata(dark, ".png", cv::IMAGE_METADATA_ICCP, linear),
        make_jpeg_with_profile(cv::Mat(16, 16, CV_8UC1, 55), make_linear_profile(true))}) {
    EXPECT_LE(get_max_difference(decode_center_pixel(file), {128, 128, 128}), 2)
        << file.substr(0, 4);
  }
}

TEST(Color, NclxPrimariesAreConvertedToSrgb) {
  const cv::Mat pixels(64, 64, CV_8UC3, cv::Scalar(35, 51, 234));  // sRGB's red, in Display P3
  const std::string file = make_avif(pixels, 1, heif_color_primaries_SMPTE_EG_432_1);
  EXPECT_LE(get_max_difference(decode_center_pixel(file), {0, 0, 255}), 8);
}

TEST(Color, SrgbAndInvalidProfilesAreIgnored) {
  const cv::Mat expected = decode_to_mat(encode_image(make_gradient(), ".jpg"));
  for (const std::string& profile :
       {serialize_profile(cmsCreate_sRGBProfile()), make_linear_profile(true), "not a profile"s}) {
    EXPECT_EQ(get_mean_difference(decode_to_mat(make_jpeg_with_profile(make_gradient(), profile)),
                                  expected),
              0);
  }
}

TEST(Damage, EveryTruncatedJpegIsRejected) {
  for (const int setting : {cv::IMWRITE_JPEG_PROGRESSIVE, cv::IMWRITE_JPEG_RST_INTERVAL}) {
    const std::string file = encode_image(make_noise(32, 16), ".jpg", {setting, 1});
    for (size_t size = 3; size < file.size() - 2; ++size) {
      ASSERT_TRUE(is_rejected_with(file.substr(0, size), "truncated")) << size;
    }
  }
}

TEST(Damage, ZeroFilledJpegTailIsRejected) {
  const std::string file = encode_image(make_noise(), ".jpg");
  EXPECT_TRUE(
      is_rejected_with(file.substr(0, file.size() / 2) + std::string(20000, 0), "truncated"));
}

TEST(Damage, MissingJpeg2000TileIsRejected) {
  std::string file = encode_image(make_noise(), ".jp2");
  constexpr size_t kWidthOffset = 8;
  file.replace(file.find("\xFF\x4F\xFF\x51") + kWidthOffset, 4, encode_big_endian(2 * 96, 4));
  file.replace(file.find("ihdr") + kWidthOffset, 4, encode_big_endian(2 * 96, 4));
  EXPECT_TRUE(is_rejected_with(file, "truncated"));
}

TEST(Damage, CorruptPngPixelDataIsDetected) {
  const std::string original = encode_image(make_gradient(), ".png");
  for (size_t position = original.find("IDAT") + 4; position < original.find("IEND") - 8;
       position += 7) {
    std::string file = original;
    file[position] ^= 1;
    ASSERT_TRUE(is_rejected_with(file, "damaged")) << position;
  }
}

TEST(Damage, RecoverableJpegDefectsDoNotChangePixels) {
  for (const int progressive : {0, 1}) {
    const std::string file =
        encode_image(make_noise(), ".jpg", {cv::IMWRITE_JPEG_PROGRESSIVE, progressive});
    const std::string without_end = file.substr(0, file.size() - 2);
    const std::string stray_bytes = std::string(file).insert(file.find("\xFF\xDB"), "abc");
    for (const std::string& variant : {without_end, stray_bytes, file + std::string(100, 0),
                                       file + encode_image(make_gradient(), ".jpg")}) {
      EXPECT_EQ(get_mean_difference(decode_to_mat(variant), decode_to_mat(file)), 0);
    }
  }
}

TEST(Damage, EveryDecoderRejectsABareSignature) {
  for (const ImageFormat& format : get_image_formats()) {
    for (const std::string_view signature : format.signatures) {
      EXPECT_TRUE(is_rejected_with(signature, format.name));
    }
  }
}

TEST(UnsupportedInput, IsDiagnosed) {
  const std::string base64 = "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAIBAQEBAQIBAQECAgICAgQDAgICAgUEBAME";
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"hello", "unsupported image format"},
      {"BMW is not a bitmap", "unsupported image format"},
      {std::string(5000, '\0'), "unsupported image format"},
      {base64 + "\n" + base64, "base64"},
      {"data:image/jpeg;base64," + base64, "base64"},
      {"ffd8ffe000104a46494600010100000100010000ffdb004300020101010101020101", "hexadecimal"},
      {"/home/ann/photos/dog.jpg", "file path"},
      {"C:\\Photos\\Dog.JPG", "file path"},
      {"my dog.png", "file path"},
      {"https://example.com/dog.jpg", "URL"},
      {"%PDF-1.7\n", "PDF"},
      {"<?xml version=\"1.0\"?>\n<svg width=\"1\"/>", "SVG"},
      {"<!DOCTYPE html><title>404</title>", "HTML"},
      {"\xEF\xBF\xBDPNG\r\n", "conversion to text"},
  };
  for (const auto& [bytes, expected_text] : cases) {
    EXPECT_TRUE(is_rejected_with(bytes, expected_text)) << bytes;
  }
}

TEST(Limits, OversizedJpegXlFrameIsRejected) {
  const cv::Mat frame(2400, 2400, CV_8UC3, cv::Scalar(10, 120, 230));
  EXPECT_EQ(decode_center_pixel(make_jpeg_xl(frame(cv::Rect(0, 0, 99, 99)), {8, 8}, 1)),
            cv::Vec3b(10, 120, 230));
  EXPECT_TRUE(is_rejected_with(make_jpeg_xl(frame, {8, 8}, 1), "unsupported kind of JPEG XL"));
}

TEST(Limits, WidthAndHeightAreLimited) {
  EXPECT_NO_THROW(check_pixel_count(kMaxImageSide, 1));
  EXPECT_THROW(check_pixel_count(1, kMaxImageSide + 1), Error);
}

TEST(Limits, MemoryIsEstimatedFromTheHeader) {
  for (const char* extension : kExtensions) {
    EXPECT_EQ(estimate_decoding_cost(encode_image(make_gradient(400, 300), extension), 224).pixels,
              400 * 300)
        << extension;
    EXPECT_GT(estimate_decoding_cost(encode_image(make_gradient(400, 300), extension), 224).memory,
              estimate_decoding_cost(encode_image(make_gradient(), extension), 224).memory)
        << extension;
  }
  EXPECT_GT(estimate_decoding_cost(make_jpeg_declaring_size(16000, 1), 224).memory,
            size_t{3} * 16000 * 16000);
  EXPECT_THROW(estimate_decoding_cost(make_png_declaring_size(60000), 224), Error);
}

TEST(SequentialJpeg, IsSequentialAndInSrgb) {
  const std::string file = encode_image(make_noise(), ".jpg");
  const SequentialJpeg jpeg = parse_sequential_jpeg(file).value_or(SequentialJpeg{});
  ASSERT_EQ(jpeg.structure.width, 96);
  for (size_t size = 0; size < file.size() - jpeg.structure.scans[0].coded_data.size(); ++size) {
    ASSERT_FALSE(parse_sequential_jpeg(file.substr(0, size)));
  }
  EXPECT_FALSE(
      parse_sequential_jpeg(encode_image(make_noise(), ".jpg", {cv::IMWRITE_JPEG_PROGRESSIVE, 1})));
  EXPECT_TRUE(parse_sequential_jpeg(
      make_jpeg_with_profile(make_noise(), serialize_profile(cmsCreate_sRGBProfile()))));
  EXPECT_FALSE(
      parse_sequential_jpeg(make_jpeg_with_profile(make_noise(), make_linear_profile(false))));
  EXPECT_FALSE(parse_sequential_jpeg(make_cmyk_jpeg({255, 128, 0, 200}, JCS_YCCK)));
  EXPECT_FALSE(parse_sequential_jpeg(make_jpeg_declaring_size(60000)));
}

TEST(Limits, BytesAreLimited) {
  EXPECT_NO_THROW(check_image_size(kMaxImageBytes));
  EXPECT_THROW(check_image_size(kMaxImageBytes + 1), Error);
}

TEST(Limits, JpegScansAreLimited) {
  std::string file = encode_image(make_noise(), ".jpg", {cv::IMWRITE_JPEG_PROGRESSIVE, 1});
  const size_t first_scan = file.find("\xFF\xDA");
  const std::string scan = file.substr(first_scan, file.find("\xFF\xC4", first_scan) - first_scan);
  for (int i = 0; i < 100; ++i) file.insert(first_scan, scan);
  EXPECT_TRUE(is_rejected_with(file, "limit of 100 scans"));
}

TEST(Limits, OutOfMemoryThrowsBadAlloc) {
  const std::string files[] = {make_jpeg_declaring_size(16000, 1),
                               make_png_declaring_size(16000, 1)};
  rlimit original{};
  getrlimit(RLIMIT_AS, &original);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit low_limit{pages * getpagesize() + (100 << 20), original.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &low_limit), 0);
  for (const std::string& file : files) EXPECT_THROW(decode_to_mat(file), std::bad_alloc);
  setrlimit(RLIMIT_AS, &original);
}

}  // namespace
}  // namespace pga::image
