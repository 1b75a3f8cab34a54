#pragma once

// The table of supported image formats, and format detection. It calls no decoder, so programs that
// do not link the codec libraries can use it.

#include <initializer_list>
#include <span>
#include <string_view>

// One row per format: the function in src/image/codecs that creates its Decoder, then the fields of
// ImageFormat. src/image expands the first column to declare and call those functions.
// clang-format off
#define PGA_IMAGE_FORMATS(ROW)                                                                     \
  ROW(open_jpeg,      "JPEG",      {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"}, {"\xFF\xD8\xFF"})   \
  ROW(open_png,       "PNG",       {".png"},          {"\x89PNG\r\n\x1A\n"})                       \
  ROW(open_webp,      "WebP",      {".webp"},         {"RIFF????WEBP"})                            \
  ROW(open_gif,       "GIF",       {".gif"},          {"GIF8?a"})                                  \
  ROW(open_tiff,      "TIFF",      {".tif", ".tiff"}, {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})\
  ROW(open_bmp,       "BMP",       {".bmp"},          {"BM?????????????\0\0\0"sv})                 \
  ROW(open_heif,      "HEIC",      {".heic"},         {"????ftyphei"})                             \
  ROW(open_heif,      "HEIF",      {".heif", ".hif"}, {"????ftypmsf1", "????ftypmif1"})            \
  ROW(open_heif,      "AVIF",      {".avif"},         {"????ftypavif", "????ftypavis"})            \
  ROW(open_jpeg_2000, "JPEG 2000", {".jp2", ".j2k"},  {"\0\0\0\x0CjP  \r\n"sv, "\xFF\x4F\xFF\x51"})\
  ROW(open_jpeg_xl,   "JPEG XL",   {".jxl"},          {"\0\0\0\x0CJXL \r\n"sv, "\xFF\x0A"})
// clang-format on

namespace pga {

struct ImageFormat {
  std::string_view name;                               // As error messages show it.
  std::initializer_list<std::string_view> extensions;  // Lowercase, with the dot.
  // Prefixes of a file, in which '?' matches any byte. One that contains NUL needs the suffix sv.
  std::initializer_list<std::string_view> signatures;
};

// The rows of PGA_IMAGE_FORMATS, in order.
std::span<const ImageFormat> get_image_formats();

// Returns the first element of get_image_formats() with a signature that matches `bytes`. If there
// is none, throws an Error of class 22 that says what `bytes` appears to be.
const ImageFormat& detect_image_format(std::string_view bytes);

}  // namespace pga
