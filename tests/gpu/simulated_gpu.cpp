#include "gpu/simulated_gpu.h"

#include <cstring>
#include <vector>

#include "tensor/cuda_probe.h"

#ifdef PG_ANNOTATE_CUDA
#include "nn/gpu/cuda/cuda_gpu.h"
#endif

namespace pga::gpu {
namespace {

// Shared memory starts as NaNs, and the order of threads alternates, so that a read of what no
// earlier phase wrote corrupts the result.
template <typename Kernel>
struct SimulatedBlock {
  int index = 0;
  Kernel::Shared shared;
  std::vector<typename Kernel::Local> locals;
  bool is_reversed = false;

  void run_phase(const auto& body) {
    const int count = static_cast<int>(locals.size());
    for (int i = 0; i < count; ++i) {
      const int thread = is_reversed ? count - 1 - i : i;
      body(thread, locals[thread]);
    }
    is_reversed = !is_reversed;
  }

  bool vote_any(const auto& body) {
    bool result = false;
    run_phase([&](int thread, auto& local) { result |= body(thread, local); });
    return result;
  }
};

template <typename Kernel>
void simulate(const Kernel& kernel) {
  TORCH_CHECK(kernel.count_threads() <= Kernel::kMaxThreads);
  SimulatedBlock<Kernel> block;
  block.locals.resize(kernel.count_threads());
  for (; block.index < kernel.count_blocks(); ++block.index) {
    std::memset(&block.shared, 0xFF, sizeof block.shared);
    block.is_reversed = block.index % 2 == 1;
    kernel.run(block);
  }
}

}  // namespace

void SimulatedGpu::launch(const AnyKernel& kernel) const {
  std::visit([](const auto& typed_kernel) { simulate(typed_kernel); }, kernel);
}

const Gpu& get_test_gpu() {
#ifdef PG_ANNOTATE_CUDA
  static const bool has_cuda = get_cuda_unavailable_reason().empty();
  if (has_cuda) return get_cuda_gpu();
#endif
  static const SimulatedGpu simulation;
  return simulation;
}

}  // namespace pga::gpu
