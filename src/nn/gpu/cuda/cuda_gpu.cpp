#include "nn/gpu/cuda/cuda_gpu.h"

#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>
#include <c10/util/ScopeExit.h>

#include "nn/gpu/cuda/launch.h"
#include "nn/gpu/gpu.h"

namespace pga::gpu {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

class CudaGpu : public Gpu {
 public:
  CudaGpu() : Gpu([] { return c10::cuda::getStreamFromPool().unwrap(); }) {}

  c10::Device get_device() const override { return device_; }

  void launch(const AnyKernel& kernel) const override {
    C10_CUDA_CHECK(launch_on_cuda(kernel, c10::cuda::getCurrentCUDAStream()));
  }

  // Not at::cuda::CUDAGraph: when one is destroyed it frees the cuBLAS workspace of its stream,
  // which the stream's other graphs still use.
  std::function<void()> capture_graph(const std::function<void()>& work) const override {
    // The allocator cannot free memory during a capture.
    const std::lock_guard lock(capture_mutex_);
    // Handles, workspaces and plans are created by a first run, since a capture forbids that.
    work();
    c10::cuda::getCurrentCUDAStream().synchronize();
    allocator::emptyCache();

    cudaGraphExec_t executable = nullptr;
    C10_CUDA_CHECK(cudaGraphInstantiate(&executable, capture(work).get()));
    return [graph = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
      C10_CUDA_CHECK(cudaGraphLaunch(graph.get(), c10::cuda::getCurrentCUDAStream()));
    };
  }

 private:
  using Graph = std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)>;

  Graph capture(const std::function<void()>& work) const {
    const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream();
    const c10::MempoolId_t pool{0, stream.id()};
    allocator::beginAllocateToPool(device_.index(), pool,
                                   [stream](cudaStream_t other) { return other == stream; });
    const auto leave_pool =
        c10::make_scope_exit([&] { allocator::endAllocateToPool(device_.index(), pool); });
    // The other streams keep running during the capture, which the default mode would forbid.
    C10_CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream, &captured);
    Graph graph(captured, cudaGraphDestroy);
    if (failure) std::rethrow_exception(failure);
    C10_CUDA_CHECK(status);
    return graph;
  }

  c10::Device device_{at::kCUDA, 0};
  mutable std::mutex capture_mutex_;
};

void configure_cuda() {
  at::globalContext().lazyInitDevice(at::kCUDA);
  // By default a thread that waits for the device spins, on a core that the server could use.
  C10_CUDA_CHECK(cudaInitDevice(0, cudaDeviceScheduleBlockingSync, cudaInitDeviceFlagsAreValid));
  // Accumulate in 32 bits, and do not round float32 operands to TF32.
  at::globalContext().setAllowFP16ReductionCuBLAS(false);
  at::globalContext().setAllowTF32CuDNN(false);
  at::globalContext().setDeterministicCuDNN(true);
}

}  // namespace

const Gpu& get_cuda_gpu() {
  // Never destroyed, since CUDA may be unloaded before its threads end.
  static const auto* gpu = [] {
    configure_cuda();
    return new CudaGpu();
  }();
  return *gpu;
}

}  // namespace pga::gpu
