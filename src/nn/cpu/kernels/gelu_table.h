#pragma once

#include <array>
#include <cmath>
#include <numbers>

namespace pga::nn {

inline constexpr float kGeluSegmentsPerUnit = 3.6F;

// Returns a piecewise quadratic approximation of GELU as [power of x, segment]. Segment i is
// centered on (i - 16) / kGeluSegmentsPerUnit and interpolates GELU at its Chebyshev nodes. The
// first segment is 0 and the last is x.
inline std::array<std::array<float, 32>, 3> fit_gelu_table() noexcept {
  const auto gelu = [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; };
  const double h = std::numbers::sqrt3 / 4 / kGeluSegmentsPerUnit;  // The distance between nodes.
  std::array<std::array<float, 32>, 3> table{};
  for (int i = 1; i < 31; ++i) {
    const double x = (i - 16) / double{kGeluSegmentsPerUnit};
    const double slope = (gelu(x + h) - gelu(x - h)) / (2 * h);
    const double curvature = (gelu(x + h) - 2 * gelu(x) + gelu(x - h)) / (2 * h * h);
    table[0][i] = static_cast<float>(gelu(x) - slope * x + curvature * x * x);
    table[1][i] = static_cast<float>(slope - 2 * curvature * x);
    table[2][i] = static_cast<float>(curvature);
  }
  table[1][31] = 1;
  return table;
}

alignas(64) inline const auto kGeluTable = fit_gelu_table();

}  // namespace pga::nn
