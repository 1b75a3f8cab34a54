#include "nn/gpu/cuda/launch.h"

namespace pga::gpu {
namespace {

template <typename Kernel>
struct CudaBlock {
  int index;
  typename Kernel::Shared& shared;
  typename Kernel::Local local;

  __device__ void run_phase(auto body) {
    body(static_cast<int>(threadIdx.x), local);
    __syncthreads();
  }

  __device__ bool vote_any(auto body) {
    return __syncthreads_or(body(static_cast<int>(threadIdx.x), local));
  }
};

// Turing runs at most 1,024 threads on a multiprocessor.
template <typename Kernel>
constexpr int kResidentBlocks =
#if __CUDA_ARCH__ == 750
    device_min(Kernel::kMinBlocksPerSm, 1024 / Kernel::kMaxThreads);
#else
    Kernel::kMinBlocksPerSm;
#endif

template <typename Kernel>
__global__ void __launch_bounds__(Kernel::kMaxThreads, kResidentBlocks<Kernel>)
    run_kernel(const __grid_constant__ Kernel kernel) {
  __shared__ typename Kernel::Shared shared;
  CudaBlock<Kernel> block{static_cast<int>(blockIdx.x), shared};
  kernel.run(block);
}

template <typename Kernel>
cudaError_t launch(Kernel kernel, cudaStream_t stream) {
  void* argument = &kernel;
  return cudaLaunchKernel(run_kernel<Kernel>, kernel.count_blocks(), kernel.count_threads(),
                          &argument, 0, stream);
}

}  // namespace

cudaError_t launch_on_cuda(const AnyKernel& kernel, cudaStream_t stream) {
  return std::visit([&](const auto& typed_kernel) { return launch(typed_kernel, stream); }, kernel);
}

}  // namespace pga::gpu
