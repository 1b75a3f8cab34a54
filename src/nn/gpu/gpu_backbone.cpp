#include "nn/gpu/gpu_backbone.h"

#include <ATen/ops/from_blob.h>

#include <ranges>

#include "nn/gpu/captured_network.h"
#include "nn/gpu/image_input.h"

namespace pga::gpu {
namespace {

constexpr size_t kMaxDecodingBytes = 1 << 30;

// Calls attempt(first, count), and again on each half if that runs out of memory.
void run_with_bisection(size_t first, size_t count,
                        const std::function<void(size_t, size_t)>& attempt) {
  try {
    if (count > 0) attempt(first, count);
    return;
  } catch (const c10::OutOfMemoryError&) {
    if (count == 1) throw;
  }
  run_with_bisection(first, count / 2, attempt);
  run_with_bisection(first + count / 2, count - count / 2, attempt);
}

class CapturedBackbone : public GpuBackbone {
 public:
  CapturedBackbone(const nn::Network& network, const Gpu& gpu, nn::Precision precision,
                   int max_batch_size)
      : GpuBackbone(gpu, network.input_size, network.feature_count),
        network_(network, gpu, precision, max_batch_size) {}

  void extract_from_pixels(std::span<const uint8_t> pixels,
                           const FeatureCallback& on_features) const override {
    const size_t size = get_bytes_per_image();
    run_with_bisection(0, pixels.size() / size, [&](size_t first, size_t count) {
      get_gpu().run_on_stream([&](int stream_index) {
        const at::Tensor images =
            upload_pixels(get_gpu(), pixels.subspan(first * size, count * size), get_input_size());
        on_features(std::views::iota(first, first + count) | std::ranges::to<std::vector>(),
                    network_.run(images, stream_index));
      });
    });
  }

  void extract_from_jpegs(std::span<const Jpeg> jpegs,
                          const FeatureCallback& on_features) const override {
    for (size_t begin = 0, end = 0; begin < jpegs.size(); begin = end) {
      for (size_t bytes = 0; end < jpegs.size(); ++end) {
        bytes += count_decoding_bytes(jpegs[end], get_input_size());
        if (end > begin && bytes > kMaxDecodingBytes) break;
      }
      run_with_bisection(begin, end - begin, [&](size_t first, size_t count) {
        get_gpu().run_on_stream([&](int stream_index) {
          extract_range(jpegs.subspan(first, count), first, stream_index, on_features);
        });
      });
    }
  }

 private:
  void extract_range(std::span<const Jpeg> jpegs, size_t first_index, int stream_index,
                     const FeatureCallback& on_features) const {
    const DecodedJpegs decoded = decode_jpegs(get_gpu(), jpegs, get_input_size());
    at::Tensor features = network_.run(decoded.images, stream_index);
    const at::Tensor is_valid = decoded.is_valid.cpu();
    std::vector<size_t> indices;
    for (size_t i = 0; i < jpegs.size(); ++i) {
      if (is_valid.const_data_ptr<bool>()[i]) indices.push_back(first_index + i);
    }
    if (indices.size() < jpegs.size()) {
      features = features.index_select(0, decoded.is_valid.nonzero().flatten());
    }
    if (!indices.empty()) on_features(indices, features);
  }

  CapturedNetwork network_;
};

}  // namespace

void GpuBackbone::extract_features(std::span<const uint8_t> pixels, std::span<float> features,
                                   const nn::YieldCallback& /*yield*/) const {
  extract_from_pixels(pixels, [&](std::span<const size_t> indices, const at::Tensor& rows) {
    at::from_blob(&features[indices.front() * get_feature_count()], rows.sizes()).copy_(rows);
  });
}

std::unique_ptr<GpuBackbone> make_gpu_backbone(const nn::Network& network, const Gpu& gpu,
                                               nn::Precision precision, int max_batch_size) {
  return std::make_unique<CapturedBackbone>(network, gpu, precision, max_batch_size);
}

}  // namespace pga::gpu
