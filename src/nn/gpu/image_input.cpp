#include "nn/gpu/image_input.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace pga::gpu {
namespace {

// LibTorch keeps pinned memory until a copy from it is done, and then reuses it.
at::Tensor allocate_pinned(const Gpu& gpu, size_t size) {
  return at::empty({static_cast<int64_t>(size)},
                   at::TensorOptions(at::kByte).pinned_memory(gpu.get_device().is_cuda()));
}

size_t align_size(size_t size) {
  constexpr size_t kAlignment = 256;
  return ceil_divide(size, kAlignment) * kAlignment;
}

size_t count_plane_bytes(const JpegFrame& frame, int plane) {
  const size_t mcu_count = frame.block_count / frame.count_mcu_blocks();
  return align_size(64 * mcu_count * (plane == 0 ? frame.count_luma_blocks() : 1));
}

size_t count_coefficient_bytes(const JpegFrame& frame) {
  return align_size(frame.block_count * sizeof(CoefficientBlock));
}

// Points the frame's buffers into the device memory at `next`.
void assign_buffers(JpegFrame& frame, uint8_t* next) {
  frame.coefficients = reinterpret_cast<CoefficientBlock*>(next);
  next += count_coefficient_bytes(frame);
  for (int plane = 0; plane < frame.plane_count; ++plane) {
    frame.planes[plane].samples = next;
    next += count_plane_bytes(frame, plane);
  }
  frame.resized_rows = reinterpret_cast<uint32_t*>(next);
}

}  // namespace

at::Tensor upload_pixels(const Gpu& gpu, std::span<const uint8_t> pixels, int side) {
  const at::Tensor pinned = allocate_pinned(gpu, pixels.size());
  std::memcpy(pinned.data_ptr(), pixels.data(), pixels.size());
  return pinned.to(gpu.get_device(), at::kByte, /*non_blocking=*/true).view({-1, side, side, 3});
}

size_t count_decoding_bytes(const Jpeg& jpeg, int side) {
  const JpegFrame& frame = jpeg.get_frame();
  size_t size = count_coefficient_bytes(frame) + align_size(sizeof(uint32_t) * side * frame.height);
  for (int plane = 0; plane < frame.plane_count; ++plane) size += count_plane_bytes(frame, plane);
  return size;
}

DecodedJpegs decode_jpegs(const Gpu& gpu, std::span<const Jpeg> jpegs, int side) {
  const int count = static_cast<int>(jpegs.size());
  size_t input_size = count * sizeof(JpegFrame);
  size_t scratch_size = 0;
  int max_block_count = 0;
  int max_height = 0;
  for (const Jpeg& jpeg : jpegs) {
    input_size += sizeof(uint32_t) * jpeg.count_scan_words();
    scratch_size += count_decoding_bytes(jpeg, side);
    max_block_count = std::max(max_block_count, jpeg.get_frame().block_count);
    max_height = std::max(max_height, jpeg.get_frame().height);
  }
  const auto options = at::TensorOptions(gpu.get_device()).dtype(at::kByte);
  // Powers of two, so that the allocator's cached blocks fit the next batch.
  const at::Tensor scratch =
      at::empty({static_cast<int64_t>(std::bit_ceil(scratch_size))}, options);
  const at::Tensor input = at::empty({static_cast<int64_t>(input_size)}, options);
  const DecodedJpegs result{at::empty({count, side, side, 3}, options),
                            at::empty({count}, options.dtype(at::kBool))};

  // One upload holds the frames, followed by their scans.
  const at::Tensor pinned = allocate_pinned(gpu, input_size);
  auto* host_frames = static_cast<JpegFrame*>(pinned.data_ptr());
  const auto* frames = static_cast<const JpegFrame*>(input.const_data_ptr());
  auto* host_words = reinterpret_cast<uint32_t*>(host_frames + count);
  const auto* words = reinterpret_cast<const uint32_t*>(frames + count);
  auto* next_scratch = scratch.data_ptr<uint8_t>();
  for (const Jpeg& jpeg : jpegs) {
    JpegFrame& frame = *host_frames++ = jpeg.get_frame();
    frame.interval_ends = words;
    frame.words = words + frame.interval_count;
    assign_buffers(frame, next_scratch);
    jpeg.copy_scan({host_words, jpeg.count_scan_words()});
    host_words += jpeg.count_scan_words();
    words += jpeg.count_scan_words();
    next_scratch += count_decoding_bytes(jpeg, side);
  }
  input.copy_(pinned, /*non_blocking=*/true);

  gpu.launch(HuffmanKernel{frames, count, result.is_valid.data_ptr<bool>()});
  gpu.launch(IdctKernel{frames, count, max_block_count});
  gpu.launch(HorizontalResizeKernel{frames, count, max_height, side});
  gpu.launch(VerticalResizeKernel{frames, count, side, result.images.data_ptr<uint8_t>()});
  return result;
}

}  // namespace pga::gpu
