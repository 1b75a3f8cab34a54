#include "image/transform/orientation.h"

#include <cstring>
#include <utility>

namespace pga::image {

void copy_upright(const Raster& raster, int orientation, std::span<uint8_t> rgb) {
  if (orientation == 1) {
    std::memcpy(rgb.data(), raster.get_row(0), rgb.size());
    return;
  }
  const bool transposed = is_transposed(orientation);
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int last_column = raster.get_width() - 1;
  const int last_row = raster.get_height() - 1;
  uint8_t* out = rgb.data();
  for (int y = 0; y <= (transposed ? last_column : last_row); ++y) {
    for (int x = 0; x <= (transposed ? last_row : last_column); ++x, out += 3) {
      const auto [column, row] = transposed ? std::pair(y, x) : std::pair(x, y);
      const uint8_t* source = raster.get_row(from_bottom ? last_row - row : row);
      std::memcpy(out, source + 3 * (from_right ? last_column - column : column), 3);
    }
  }
}

}  // namespace pga::image
