#pragma once

#include <array>
#include <string>
#include <string_view>

#include "image/raster.h"

namespace pga::image {

// Converts `raster` to sRGB. Like image viewers, it ignores an `icc_profile` that is empty, invalid
// or for another color space.
Raster convert_to_srgb(Raster raster, std::string_view icc_profile);

// Whether convert_to_srgb would leave every RGB image with this profile unchanged.
bool is_srgb_profile(std::string_view icc_profile);

// CIE 1931 xy coordinates.
struct Chromaticity {
  double x;
  double y;
};

// An ICC profile with sRGB's white point and tone curve and these red, green and blue primaries.
std::string make_icc_profile(const std::array<Chromaticity, 3>& primaries);

}  // namespace pga::image
