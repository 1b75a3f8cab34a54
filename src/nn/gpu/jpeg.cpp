#include "nn/gpu/jpeg.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "image/decode.h"
#include "nn/gpu/kernels/resize_kernel.h"

namespace pga::gpu {
namespace {

// libjpeg upsamples the chroma of the narrowest images with another filter.
constexpr int kMinJpegSide = 16;
// Bit offsets then fit in 32 bits with a margin.
constexpr size_t kMaxCodedBytes = 64 << 20;

bool has_supported_layout(const image::JpegStructure& structure) {
  const auto [shorter, longer] = std::minmax(structure.width, structure.height);
  const auto has_unit_sampling = [](const auto& component) {
    return component.horizontal_sampling * component.vertical_sampling == 1;
  };
  return structure.scans[0].coded_data.size() <= kMaxCodedBytes && shorter >= kMinJpegSide &&
         longer <= HorizontalResizeKernel::kMaxWidth &&
         std::ranges::all_of(structure.components | std::views::drop(1), has_unit_sampling) &&
         std::max(structure.max_horizontal_sampling, structure.max_vertical_sampling) <= 2;
}

// `definition` is 16 counts and the symbols. False if T.81 forbids it for 8-bit samples.
bool build_code(std::string_view definition, bool is_dc, HuffmanCode& code) {
  if (definition.empty()) return false;
  int next_code = 0;
  int symbol_count = 0;
  for (int length = 1; length <= 16; ++length, next_code *= 2) {
    const int count = static_cast<uint8_t>(definition[length - 1]);
    code.offsets[length - 1] = symbol_count - next_code;
    symbol_count += count;
    next_code += count;
    if (next_code >= 1 << length) return false;
    code.limits[length - 1] = next_code << (16 - length);
  }
  std::ranges::copy(definition.substr(16), code.symbols);
  return std::ranges::all_of(definition.substr(16), [&](uint8_t symbol) {
    if (is_dc) return symbol <= 11;
    return symbol % 16 == 0 ? symbol == 0 || symbol == 0xF0 : symbol % 16 <= 10;
  });
}

}  // namespace

std::optional<Jpeg> Jpeg::parse(std::string_view file) {
  std::optional<Jpeg> jpeg;
  const std::optional<image::SequentialJpeg> sequential = image::parse_sequential_jpeg(file);
  if (!sequential || !has_supported_layout(sequential->structure)) return jpeg;
  const image::JpegStructure& structure = sequential->structure;
  const image::JpegScan& scan = structure.scans[0];

  jpeg.emplace().coded_data_ = scan.coded_data;
  JpegFrame& frame = jpeg->frame_;
  frame.width = structure.width;
  frame.height = structure.height;
  frame.orientation = sequential->orientation;
  frame.plane_count = static_cast<int>(structure.components.size());
  // A scan of one component has one block in each MCU, whatever its sampling factors.
  frame.luma_columns = frame.plane_count == 1 ? 1 : structure.max_horizontal_sampling;
  frame.luma_rows = frame.plane_count == 1 ? 1 : structure.max_vertical_sampling;
  frame.mcu_columns = ceil_divide(frame.width, 8 * frame.luma_columns);
  const int mcu_count = frame.mcu_columns * ceil_divide(frame.height, 8 * frame.luma_rows);
  const int interval = scan.restart_interval > 0 ? scan.restart_interval : mcu_count;
  frame.block_count = mcu_count * frame.count_mcu_blocks();
  frame.interval_count = ceil_divide(mcu_count, interval);
  frame.blocks_per_interval = interval * frame.count_mcu_blocks();

  // Each interval has at least a byte of data, and all but the last a marker.
  bool is_valid = size_t{3} * frame.interval_count <= scan.coded_data.size() + 2;
  for (const auto& [plane, scan_component] : std::views::zip(frame.planes, scan.components)) {
    plane.stride = 8 * frame.mcu_columns * (scan_component.component == 0 ? frame.luma_columns : 1);
    std::ranges::copy(structure.components[scan_component.component].quantization_steps,
                      plane.quantization);
    is_valid = is_valid && build_code(scan_component.dc_table, true, plane.codes[0]) &&
               build_code(scan_component.ac_table, false, plane.codes[1]);
  }
  if (!is_valid) jpeg.reset();
  return jpeg;
}

size_t Jpeg::count_scan_words() const {
  return frame_.interval_count + coded_data_.size() / sizeof(uint32_t) + 1 +
         JpegFrame::kPaddingWords;
}

void Jpeg::copy_scan(std::span<uint32_t> buffer) const {
  constexpr int kFirstRestartMarker = 0xD0;
  constexpr int kEndOfImage = 0xD9;
  const std::span interval_ends = buffer.first(frame_.interval_count);
  auto* const start = reinterpret_cast<char*>(buffer.data() + interval_ends.size());
  char* output = start;
  size_t interval = 0;
  for (std::string_view rest = coded_data_; interval < interval_ends.size();) {
    const size_t run_length = rest.find('\xFF');
    if (run_length == std::string_view::npos || run_length + 1 == rest.size()) break;
    output = std::ranges::copy(rest.substr(0, run_length), output).out;
    const auto marker = static_cast<uint8_t>(rest[run_length + 1]);
    rest.remove_prefix(run_length + 2);
    if (marker == 0) {
      *output++ = '\xFF';
      continue;
    }
    const bool is_last = interval + 1 == interval_ends.size();
    if (marker != (is_last ? kEndOfImage : kFirstRestartMarker + interval % 8)) break;
    interval_ends[interval++] = 8 * (output - start);
  }
  // The kernel rejects an empty interval, and so a file with a missing or unexpected marker.
  if (interval < interval_ends.size()) std::ranges::fill(interval_ends, 0);
  std::fill_n(output, sizeof(uint32_t) * JpegFrame::kPaddingWords, 0);
}

}  // namespace pga::gpu
