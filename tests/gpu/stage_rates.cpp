// stage_rates WEIGHTS_DIRECTORY BACKBONE JPEG...
//
// Prints the rate of each stage of the GPU path alone, and of all together, from files in memory.

#include <ATen/Parallel.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <print>

#include "gpu/simulated_gpu.h"
#include "gpu/test_images.h"
#include "nn/gpu/captured_network.h"
#include "nn/gpu/gpu_backbone.h"
#include "nn/gpu/image_input.h"
#include "nn/weights.h"

namespace pga::gpu {
namespace {

// Repeats `work`, which handles `image_count` images, on each thread.
void print_rate(std::string_view stage, int thread_count, size_t image_count,
                const std::function<void()>& work) {
  double rate = 0;
  for (const auto duration : {std::chrono::milliseconds(200), std::chrono::milliseconds(500)}) {
    const auto start = std::chrono::steady_clock::now();
    std::atomic<size_t> done = 0;
    std::vector<std::future<void>> threads(thread_count);
    for (auto& thread : threads) {
      thread = std::async(std::launch::async, [&] {
        for (; std::chrono::steady_clock::now() - start < duration; done += image_count) work();
      });
    }
    for (auto& thread : threads) thread.get();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    rate = static_cast<double>(done) / elapsed.count();
  }
  std::println("  {:<44}{:>9.0f} images/s", stage, rate);
}

void print_rates(const nn::Network& network, std::vector<std::string> files) {
  const Gpu& gpu = get_test_gpu();
  const bool is_cuda = gpu.get_device().is_cuda();
  const int stream_count = is_cuda ? StreamPool::kStreamCount - 1 : 1;
  const int batch_size = is_cuda ? GpuBackbone::kMaxBatchSize : 1;
  const auto precision = is_cuda ? nn::Precision::kFloat16 : nn::Precision::kFloat32;
  const int side = network.input_size;
  files.resize(std::min<size_t>(files.size(), batch_size));
  std::vector<Jpeg> jpegs;
  std::ranges::transform(files, std::back_inserter(jpegs), parse_jpeg);

  print_rate("CPU decoder and resize, one core", 1, files.size(), [&] {
    for (const std::string& file : files) decode_on_cpu(file, side);
  });
  std::vector<uint32_t> buffer;
  print_rate("headers and copy for the GPU, one core", 1, files.size(), [&] {
    for (const std::string& file : files) {
      const Jpeg jpeg = parse_jpeg(file);
      buffer.resize(std::max(buffer.size(), jpeg.count_scan_words()));
      jpeg.copy_scan({buffer.data(), jpeg.count_scan_words()});
    }
  });
  print_rate("GPU decoder and resize", stream_count, jpegs.size(),
             [&] { gpu.run_on_stream([&](int) { decode_jpegs(gpu, jpegs, side); }); });

  const CapturedNetwork graphs(network, gpu, precision, batch_size);
  const at::Tensor images = decode_on_cpu(files[0], side)
                                .expand({batch_size, -1, -1, -1})
                                .to(gpu.get_device())
                                .contiguous();
  print_rate("network", stream_count, batch_size,
             [&] { gpu.run_on_stream([&](int stream) { graphs.run(images, stream); }); });

  const auto backbone = make_gpu_backbone(network, gpu, precision, batch_size);
  const auto extract = [&](std::span<const Jpeg> batch) {
    backbone->extract_from_jpegs(batch, [](auto, const at::Tensor& features) { features.cpu(); });
  };
  print_rate("decoder and network", stream_count, jpegs.size(), [&] { extract(jpegs); });
  print_rate("decoder and network, one image at a time", 1, 1, [&] { extract({jpegs.data(), 1}); });
}

}  // namespace
}  // namespace pga::gpu

int main(int count, char** arguments) try {
  using namespace pga;
  TORCH_CHECK(count > 3, "usage: stage_rates WEIGHTS_DIRECTORY BACKBONE JPEG...");
  at::set_num_threads(1);
  auto manifest = Manifest::find(arguments[1], arguments[2]);
  manifest.sha256 = nn::compute_weights_sha256(manifest);
  const nn::MappedWeights weights(manifest);
  std::vector<std::string> files;
  for (const char* path : std::span(arguments, count).subspan(3)) {
    std::ifstream file(path, std::ios::binary);
    files.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  gpu::print_rates(nn::build_network(manifest, weights.get_tensors()), std::move(files));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
