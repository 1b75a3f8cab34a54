#include "spec/image_formats.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <regex>
#include <string>
#include <utility>

#include "common/error.h"
#include "common/text.h"

namespace pga {
namespace {

using std::string_view_literals::operator""sv;

// A '?' in `signature` matches any byte.
bool has_signature(std::string_view bytes, std::string_view signature) {
  return std::ranges::equal(
      signature, bytes.substr(0, signature.size()),
      [](char expected, char byte) { return expected == '?' || expected == byte; });
}

#define PGA_FORMAT_ROW(open_function, ...) {__VA_ARGS__},
constexpr ImageFormat kImageFormats[] = {PGA_IMAGE_FORMATS(PGA_FORMAT_ROW)};
#undef PGA_FORMAT_ROW

struct Diagnosis {
  std::string_view description;
  std::string_view hint;
};

constexpr std::string_view kConvertHint = "Convert it to JPEG or PNG first.";
constexpr std::string_view kUnpackHint = "Unpack it first, and store each image in its own row.";
constexpr Diagnosis kConvertedToText = {
    "binary data that was damaged by conversion to text",
    "Read the file again in binary mode, and pass it as bytea."};

constexpr std::pair<std::string_view, Diagnosis> kUnsupportedSignatures[] = {
    {"%PDF-", {"a PDF document", "Render its pages as images first, with pdftoppm for example."}},
    {"PK\x03\x04", {"a ZIP archive", kUnpackHint}},
    {"\x1F\x8B\x08", {"gzip data", kUnpackHint}},
    {"8BPS", {"a Photoshop document", kConvertHint}},
    {"\0\0\1\0?\0"sv, {"a Windows icon", kConvertHint}},
    {"????ftypcrx", {"a camera raw file", kConvertHint}},
    {"FUJIFILMCCD-RAW", {"a camera raw file", kConvertHint}},
    {"IIRO", {"a camera raw file", kConvertHint}},
    {"IIU\0"sv, {"a camera raw file", kConvertHint}},
    {"\x1A\x45\xDF\xA3", {"a video", "Extract a frame first."}},
    {"????ftypqt", {"a video", "Extract a frame first."}},
    {"????ftypmp4", {"a video", "Extract a frame first."}},
    {"????ftypisom", {"a video", "Extract a frame first."}},
    {"\xEF\xBF\xBD", kConvertedToText},
    {"\xC3\xBF\xC3\x98", kConvertedToText},  // A JPEG signature decoded as Latin-1.
    {"\xC2\x89PNG", kConvertedToText},
};

std::optional<Diagnosis> diagnose_text(std::string_view bytes) {
  const auto make_regex = [](const char* source) { return std::regex(source, std::regex::icase); };
  // The first match wins. Base64 comes before paths because an encoded JPEG starts with "/9j/".
  static const std::pair<std::regex, Diagnosis> patterns[] = {
      {make_regex(R"(^data:[^,]*;base64,)"),
       {"a data URL of base64 text", "Use decode(split_part(value, ',', 2), 'base64')."}},
      {make_regex(R"(^(\\x|0x)?[0-9a-f]{32,}\s*$)"),
       {"hexadecimal text", "Use decode(value, 'hex'), without any leading \\x."}},
      {make_regex(R"(^[a-z0-9+/=\r\n]{60,}$)"), {"base64 text", "Use decode(value, 'base64')."}},
      {make_regex(R"(^[a-z0-9_=-]{60,}$)"),
       {"base64 text for URLs", "Use decode(translate(value, '-_', '+/'), 'base64')."}},
      {make_regex(R"(^b['"](\\x|RIFF|GIF8|II|MM))"),
       {"the text that Python prints for bytes", "Pass the bytes as a parameter, without str()."}},
      {make_regex(R"(^version https://git-lfs)"),
       {"a Git LFS pointer", "Run git lfs pull, and load the file again."}},
      {make_regex(R"(<svg[\s>])"), {"an SVG drawing", kConvertHint}},
      {make_regex(R"(<(!doctype html|html[\s>]))"),
       {"an HTML page", "A download may have saved a web page instead of the image."}},
      {make_regex(R"(^[a-z][a-z0-9]+://)"),
       {"a URL", "Download the image and pass its bytes. The server never uses the network."}},
      {make_regex(
           R"(^((/|~/|\.\.?/|[a-z]:\\)[^\x00-\x1F]+|[^\x00-\x1F]+\.[a-z][a-z0-9]{2,3})\s*$)"),
       {"a file path",
        "Pass the file's contents, with pg_read_binary_file(path) if it is on the server."}},
  };
  const std::string_view prefix = bytes.substr(0, 300);
  for (const auto& [pattern, diagnosis] : patterns) {
    if (std::regex_search(prefix.begin(), prefix.end(), pattern)) return diagnosis;
  }
  return std::nullopt;
}

std::optional<Diagnosis> diagnose_unsupported_input(std::string_view bytes) {
  for (const auto& [signature, diagnosis] : kUnsupportedSignatures) {
    if (has_signature(bytes, signature)) return diagnosis;
  }
  return diagnose_text(bytes);
}

}  // namespace

std::span<const ImageFormat> get_image_formats() {
  return kImageFormats;
}

const ImageFormat& detect_image_format(std::string_view bytes) {
  if (bytes.empty()) {
    throw Error(sqlstate::kDataException, "image is empty", "Use NULL for a missing image.");
  }
  const auto matches = [&](std::string_view signature) { return has_signature(bytes, signature); };
  for (const ImageFormat& format : kImageFormats) {
    if (std::ranges::any_of(format.signatures, matches)) return format;
  }
  if (const auto diagnosis = diagnose_unsupported_input(bytes)) {
    throw Error(sqlstate::kDataException,
                "unsupported image format: the value is " + std::string(diagnosis->description),
                std::string(diagnosis->hint));
  }
  const std::span<const ImageFormat> formats = kImageFormats;
  const auto names = formats.first(formats.size() - 1) | std::views::transform(&ImageFormat::name) |
                     std::views::join_with(", "sv) | std::ranges::to<std::string>();
  throw Error(sqlstate::kDataException, "unsupported image format",
              format_text("Pass the bytes of a {} or {} file.", names, formats.back().name));
}

}  // namespace pga
