#include "image/codecs/jpeg/jpeg_reduced_idct.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "image/codecs/jpeg/jpeg_coefficients.h"
#include "image/codecs/jpeg/jpeg_markers.h"
#include "image/codecs/samples.h"
#include "image/transform/resize.h"

namespace pga::image {
namespace {

// The first five coefficients in zigzag order include the 2 x 2 lowest frequencies.
constexpr int kLowFrequencyCount = 5;

// The output size of one block of a component, in pixels.
struct BlockSize {
  int width;
  int height;

  int get_coefficient_count() const { return width == 1 && height == 1 ? 1 : kLowFrequencyCount; }
};

// A block's mean is a box filter. Its difference from the bicubic filter is negligible when an
// output pixel covers at least 1.5 blocks.
int get_output_block_side(int width, int height, ResizeTarget target) {
  return target.get_downscale_factor(make_extent(width, height)) >= 12 ? 1 : 2;
}

// The mean of the lowest-frequency cosine (T.81, A.3.3) over each of `part_count` equal parts of a
// block, relative to the DC basis function.
std::vector<float> compute_cosine_means(int part_count) {
  using std::numbers::pi;
  std::vector<float> means(part_count);
  for (int i = 0; i < part_count; ++i) {
    const double integral = std::sin(pi * (i + 1) / part_count) - std::sin(pi * i / part_count);
    means[i] = static_cast<float>(std::numbers::sqrt2 * integral * part_count / pi);
  }
  return means;
}

// The inverse DCT of one component's low frequencies, a row at a time.
class ReducedIdct {
 public:
  ReducedIdct(const JpegCoefficients& plane, std::string_view quantization_steps, BlockSize size)
      : plane_(plane),
        horizontal_means_(compute_cosine_means(size.width)),
        vertical_means_(compute_cosine_means(size.height)),
        row_(horizontal_means_.size() * plane.width_in_blocks) {
    for (int k = 0; k < kLowFrequencyCount; ++k) {
      scales_[k] = static_cast<float>(static_cast<uint8_t>(quantization_steps[k])) / 8;
    }
  }

  // The samples are centered on zero.
  const float* get_row(size_t y) {
    const int16_t* block = &plane_.values[y / vertical_means_.size() * plane_.width_in_blocks *
                                          plane_.coefficient_count];
    const float vertical_mean = vertical_means_[y % vertical_means_.size()];
    const auto dequantize = [&](int k) { return static_cast<float>(block[k]) * scales_[k]; };
    float* out = row_.data();
    for (int x = 0; x < plane_.width_in_blocks; ++x, block += plane_.coefficient_count) {
      if (plane_.coefficient_count == 1) {
        *out++ = dequantize(0);
        continue;
      }
      const float mean = dequantize(0) + vertical_mean * dequantize(2);
      const float slope = dequantize(1) + vertical_mean * dequantize(4);
      for (const float horizontal_mean : horizontal_means_) *out++ = mean + horizontal_mean * slope;
    }
    return row_.data();
  }

 private:
  const JpegCoefficients& plane_;
  std::array<float, kLowFrequencyCount> scales_{};
  std::vector<float> horizontal_means_;
  std::vector<float> vertical_means_;
  std::vector<float> row_;
};

// Averaging over a pixel's area is a blur with variance 1/12 in each direction. Subtracting 1/24 of
// the Laplacian compensates for it, which measurably affects a backbone's features.
class RowSharpener {
 public:
  RowSharpener(ReducedIdct& source, size_t width, size_t height)
      : source_(source), height_(height), result_(width) {
    rows_.fill(std::vector<float>(width + 2));
    load_row(0);
    rows_[1] = rows_[2];
  }

  const float* compute_next_row() {
    constexpr float kSharpeningWeight = 1.0F / 24;
    std::ranges::rotate(rows_, rows_.begin() + 1);
    load_row(std::min(++next_row_index_, height_ - 1));
    const auto& [above, row, below] = rows_;
    for (size_t x = 1; x <= result_.size(); ++x) {
      const float neighbor_sum = (above[x] + below[x]) + (row[x - 1] + row[x + 1]);
      result_[x - 1] = row[x] + kSharpeningWeight * (4 * row[x] - neighbor_sum);
    }
    return result_.data();
  }

 private:
  // Loads row `y` into rows_[2], with its edge samples replicated.
  void load_row(size_t y) {
    std::vector<float>& row = rows_[2];
    std::copy_n(source_.get_row(y), result_.size(), row.begin() + 1);
    row.front() = row[1];
    row.back() = row[result_.size()];
  }

  ReducedIdct& source_;
  size_t height_;
  size_t next_row_index_ = 0;
  std::array<std::vector<float>, 3> rows_;
  std::vector<float> result_;
};

// Rounds the samples before color conversion, as full decoding does: the resulting banding in
// smooth regions affects a backbone's features.
void write_rgb(const float* luma, const float* cb, const float* cr, std::span<uint8_t> rgb) {
  for (size_t x = 0; x < rgb.size() / 3; ++x) {
    const auto pixel = ycbcr_to_rgb(round_to_uint8(luma[x] + 128), round_to_uint8(cb[x] + 128),
                                    round_to_uint8(cr[x] + 128));
    for (size_t c = 0; c < 3; ++c) rgb[3 * x + c] = pixel[c];
  }
}

}  // namespace

bool is_large_enough_for_reduced_idct(int width, int height, ResizeTarget target) {
  return target.get_downscale_factor(make_extent(width, height)) >= 8;
}

size_t estimate_reduced_jpeg_memory(int width, int height, ResizeTarget target) {
  const Extent blocks{width / 8.0 + 4, height / 8.0 + 4};
  return static_cast<size_t>(blocks.width * blocks.height) * 3 * kLowFrequencyCount *
             sizeof(int16_t) +
         RowResizer::estimate_memory({2 * blocks.width, 2 * blocks.height}, target);
}

std::optional<Raster> decode_reduced_jpeg(std::string_view bytes, ResizeTarget target) {
  const auto structure = parse_jpeg_markers(bytes);
  if (!structure) return std::nullopt;
  const int block_side = get_output_block_side(structure->width, structure->height, target);
  std::vector<BlockSize> sizes;
  std::vector<int> coefficient_counts;
  for (const JpegComponent& component : structure->components) {
    if (structure->max_horizontal_sampling % component.horizontal_sampling != 0) {
      return std::nullopt;
    }
    if (structure->max_vertical_sampling % component.vertical_sampling != 0) return std::nullopt;
    sizes.push_back(
        {block_side * structure->max_horizontal_sampling / component.horizontal_sampling,
         block_side * structure->max_vertical_sampling / component.vertical_sampling});
    coefficient_counts.push_back(sizes.back().get_coefficient_count());
  }
  const auto planes = read_first_coefficients(*structure, coefficient_counts);
  if (!planes) return std::nullopt;

  std::vector<ReducedIdct> components;
  components.reserve(sizes.size());
  for (size_t c = 0; c < sizes.size(); ++c) {
    components.emplace_back((*planes)[c], structure->components[c].quantization_steps, sizes[c]);
  }
  RowResizer resizer({structure->width * block_side / 8.0, structure->height * block_side / 8.0},
                     {}, target);
  const bool is_gray = components.size() == 1;
  const std::vector<float> no_chroma(resizer.get_width());
  RowSharpener luma(components[0], resizer.get_width(), resizer.get_height());
  for (int y = 0; y < resizer.get_height(); ++y) {
    const std::span rgb(resizer.get_next_row(), size_t{3} * resizer.get_width());
    write_rgb(luma.compute_next_row(), is_gray ? no_chroma.data() : components[1].get_row(y),
              is_gray ? no_chroma.data() : components[2].get_row(y), rgb);
    resizer.add_row(rgb.data());
  }
  return resizer.finish();
}

}  // namespace pga::image
