#include "cli/import/label_file.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <fstream>

#include "common/file_descriptor.h"
#include "common/text.h"
#include "common/unicode.h"

namespace pga::cli {
namespace {

std::string read_file_as_utf8(const std::filesystem::path& path,
                              const std::string& default_encoding) {
  constexpr uintmax_t kMaxFileBytes = 1 << 30;
  const uintmax_t file_bytes = std::filesystem::file_size(path);
  if (file_bytes > kMaxFileBytes) {
    throw_label_error(format_text("its size of {} bytes exceeds the limit of 1 GB", file_bytes),
                      "Split it, and run the import with each part.");
  }
  std::string bytes(file_bytes, '\0');
  const auto size = static_cast<int32_t>(bytes.size());
  check_system_call(std::ifstream(path, std::ios::binary).read(bytes.data(), size) ? 0 : -1,
                    path.c_str());
  // The signatures of ZIP (.xlsx, .ods) and of OLE compound files (.xls).
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw_label_error("it is a workbook or an archive", "Save the sheet as CSV.");
  }

  UErrorCode status = U_ZERO_ERROR;
  int32_t bom_size = 0;
  const char* bom_encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &bom_size, &status);
  const std::string encoding = bom_encoding != nullptr ? bom_encoding : default_encoding;
  const icu::UnicodeString decoded(&bytes[bom_size], size - bom_size, encoding.c_str());
  if (decoded.isBogus()) {
    throw_label_error("unknown encoding " + quote_name(encoding),
                      "Try windows-1252, or macintosh.");
  }
  bytes.clear();
  decoded.toUTF8String(bytes);
  // ICU decodes an invalid sequence as U+FFFD.
  const size_t invalid_offset = std::min(bytes.find("\uFFFD"), bytes.find('\0'));
  if (invalid_offset != std::string::npos) {
    const auto line_number = std::ranges::count(bytes.substr(0, invalid_offset), '\n') + 1;
    throw_label_error(format_text("line {} is not {} text", line_number, encoding),
                      "Save it as UTF-8, or specify its encoding, as in --encoding windows-1252.");
  }
  return bytes;
}

}  // namespace

std::vector<LabelEntry> read_label_file(const std::filesystem::path& path,
                                        const SpreadsheetOptions& options) {
  const std::string text = read_file_as_utf8(path, options.encoding);
  const bool is_json =
      std::ranges::equal(path.extension().native(), std::string_view(".json"), {}, to_ascii_lower);
  return is_json ? parse_coco(text) : parse_spreadsheet(text, options);
}

}  // namespace pga::cli
