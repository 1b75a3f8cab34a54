#pragma once

// Parses the marker segments of a JPEG file and locates its scans, without decoding them.

#include <optional>
#include <string_view>
#include <vector>

namespace pga::image {

// Encoders write about ten scans. Each costs a pass over the image, however small it is.
inline constexpr int kMaxJpegScans = 100;

struct JpegComponent {
  int id;
  int horizontal_sampling;  // Blocks per minimum coded unit (MCU).
  int vertical_sampling;
  int quantization_table_index;
  std::string_view quantization_steps;  // 64 entries, as defined at the component's first scan.
};

struct JpegScan {
  // `component` is an index into JpegStructure::components. A Huffman table is in file format: 16
  // code counts, then the symbols. It is empty if undefined.
  struct Component {
    int component;
    std::string_view dc_table;
    std::string_view ac_table;
  };
  std::vector<Component> components;
  int first_coefficient;
  int last_coefficient;
  bool is_refinement;  // Adds one bit to the coefficients of an earlier scan.
  int lowest_bit;
  int restart_interval;
  std::string_view coded_data;
};

struct JpegStructure {
  int width = 0;
  int height = 0;
  int max_horizontal_sampling = 1;  // Over all components.
  int max_vertical_sampling = 1;
  bool is_progressive = false;
  std::vector<JpegComponent> components;
  std::vector<JpegScan> scans;
};

// Returns a value only for a conforming 8-bit, Huffman-coded file of one or three components that
// has scans for every bit of every coefficient and an end marker. The result points into `bytes`.
std::optional<JpegStructure> parse_jpeg_markers(std::string_view bytes);

// The same for a sequential file with one scan. The entropy-coded data is not read: `coded_data`
// extends to the end of the file.
std::optional<JpegStructure> parse_single_scan_jpeg_markers(std::string_view bytes);

}  // namespace pga::image
