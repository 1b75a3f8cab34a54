#include "image/transform/resize.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "common/text.h"
#include "image/allocation.h"

namespace pga::image {
namespace {

// Only 8-bit channels-last tensors take LibTorch's SIMD path.
at::Tensor view_as_tensor(const Raster& raster, int top, int row_count) {
  return at::from_blob(raster.get_row(top),
                       {1, row_count, raster.get_width(), raster.get_channel_count()}, at::kByte)
      .permute({0, 3, 1, 2});
}

void resize_tensor(const at::Tensor& source, Extent extent, at::Tensor result) {
  const int64_t height = result.size(2);
  const int64_t width = result.size(3);
  const OutOfMemoryDetector oom_detector;
  try {
    at::_upsample_bicubic2d_aa_out(result, source, {height, width}, false,
                                   static_cast<double>(height) / extent.height,
                                   static_cast<double>(width) / extent.width);
  } catch (const c10::Error&) {
    oom_detector.throw_if_out_of_memory();
    throw;
  }
}

Raster resize_raster(const Raster& source, double source_height, int width, int height) {
  Raster result(width, height, source.get_color_space());
  resize_tensor(view_as_tensor(source, 0, source.get_height()),
                make_extent(source.get_width(), source_height), view_as_tensor(result, 0, height));
  return result;
}

int ceil_to_int(double length) {
  return static_cast<int>(std::ceil(length));
}

// LibTorch recomputes the filter weights for each band, which costs as much as tens of rows.
int get_band_height(Extent extent) {
  return std::min(ceil_to_int(extent.height), std::max(192, ceil_to_int(300'000 / extent.width)));
}

// Pillow resizes horizontally first, but that would enlarge a tall narrow image to the full output
// width before reducing its height.
int get_intermediate_width(Extent extent, ResizeTarget::Size size) {
  const bool is_narrow_strip = extent.height > size.height && extent.height > 100 * extent.width;
  return is_narrow_strip ? std::min(size.width, ceil_to_int(extent.width)) : size.width;
}

}  // namespace

RowResizer::RowResizer(Extent extent, PixelLayout layout, ResizeTarget target)
    : extent_(extent),
      layout_(layout),
      size_(target.get_output_size(extent)),
      band_(ceil_to_int(extent.width), get_band_height(extent), layout.get_color_space()),
      horizontal_output_(get_intermediate_width(extent, size_), ceil_to_int(extent.height),
                         layout.get_color_space()) {}

size_t RowResizer::estimate_memory(Extent extent, ResizeTarget target) {
  constexpr int kMaxChannels = 4;
  constexpr int kWeightBytes = 64;  // Per row and column: four doubles, plus LibTorch's overhead.
  const ResizeTarget::Size size = target.get_output_size(extent);
  const double pixel_count = extent.width * get_band_height(extent) +
                             (extent.height + size.height) * get_intermediate_width(extent, size);
  return static_cast<size_t>(kMaxChannels * pixel_count +
                             kWeightBytes * (extent.width + extent.height));
}

void RowResizer::add_row(const uint8_t* samples) {
  if (row_count_ == get_height()) {
    throw std::logic_error(
        format_text("decoder added more than the expected {} rows", get_height()));
  }
  if (samples != get_next_row()) composite_on_white(samples, layout_, get_width(), get_next_row());
  const int band_row_count = row_count_++ % band_.get_height() + 1;
  if (band_row_count < band_.get_height() && row_count_ < get_height()) return;
  resize_tensor(view_as_tensor(band_, 0, band_row_count),
                {extent_.width, static_cast<double>(band_row_count)},
                view_as_tensor(horizontal_output_, row_count_ - band_row_count, band_row_count));
}

Raster RowResizer::finish() {
  if (row_count_ != get_height()) {
    throw std::logic_error(
        format_text("decoder added {} rows, expected {}", row_count_, get_height()));
  }
  Raster vertical_output = resize_raster(horizontal_output_, extent_.height,
                                         horizontal_output_.get_width(), size_.height);
  if (vertical_output.get_width() == size_.width) return vertical_output;
  return resize_raster(vertical_output, size_.height, size_.width, size_.height);
}

Raster resize_image(const uint8_t* samples, size_t row_bytes, Extent extent, PixelLayout layout,
                    ResizeTarget target) {
  RowResizer resizer(extent, layout, target);
  for (int y = 0; y < resizer.get_height(); ++y) resizer.add_row(samples + y * row_bytes);
  return resizer.finish();
}

}  // namespace pga::image
