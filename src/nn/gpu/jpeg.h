#pragma once

// The host's part of decoding a JPEG on the GPU: its headers, and one copy of its coded data.

#include <optional>
#include <span>
#include <string_view>

#include "nn/gpu/kernels/jpeg_frame.h"

namespace pga::gpu {

class Jpeg {
 public:
  // Returns nullopt unless the kernels support the file: a single sequential scan, gray or YCbCr at
  // 4:4:4, 4:2:2, 4:4:0 or 4:2:0, in sRGB, with sides of 16 to 8,192 pixels. It points into `file`.
  static std::optional<Jpeg> parse(std::string_view file);

  // Its device pointers are not set.
  const JpegFrame& get_frame() const { return frame_; }

  // The size of the buffer that copy_scan fills: get_frame().interval_count words for
  // `interval_ends`, followed by `words`.
  size_t count_scan_words() const;
  void copy_scan(std::span<uint32_t> buffer) const;

 private:
  JpegFrame frame_{};
  std::string_view coded_data_;  // Up to the end of the file.
};

}  // namespace pga::gpu
