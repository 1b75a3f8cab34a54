#include "fuzz/fuzz.h"
#include "image/codecs/jpeg/jpeg_reduced_idct.h"
#include "image/codecs/metadata.h"
#include "support/libjpeg_reference.h"

namespace pga::fuzz {

std::vector<std::string> make_seeds() {
  std::vector<std::string> files = image::make_jpegs_of_all_layouts(41, 27);
  // This file's scan is longer than JpegScanBuffer's window.
  files.push_back(image::make_jpegs_of_all_layouts(160, 160)[1]);
  using std::string_literals::operator""s;
  files.push_back("Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0\6\0\0"s);
  return files;
}

void check_input(std::string_view input) {
  const int orientation = image::read_exif_orientation(input);
  require(orientation >= 1 && orientation <= 8, "an orientation is one of eight");

  constexpr int64_t kMaxPixels = 1 << 18;  // Larger images would only be slower.
  const auto structure = image::parse_jpeg_markers(input);
  if (!structure || int64_t{structure->width} * structure->height > kMaxPixels) return;
  const bool is_dc_only = input.size() % 2 == 0;
  image::decode_reduced_jpeg(input, {is_dc_only ? 1 : 16});

  const std::vector<int> coefficient_counts(structure->components.size(), is_dc_only ? 1 : 5);
  const auto actual = image::read_first_coefficients(*structure, coefficient_counts);
  if (!actual) return;
  image::LibjpegCoefficients reference(input);
  if (!reference.is_valid()) return;
  // A progressive file's AC coefficients are read without their refinements.
  require(reference.get_max_difference(*actual, structure->is_progressive ? 1 : 5) == 0,
          "the coefficients are libjpeg's");
}

}  // namespace pga::fuzz
