#pragma once

#include <c10/core/CPUAllocator.h>

#ifdef PG_ANNOTATE_CUDA
#include <c10/cuda/CUDACachingAllocator.h>
#endif

namespace pga::gpu {

// For its lifetime, LibTorch can reserve only `bytes` more of a GPU's memory. On the CPU, any
// single allocation of more than `bytes` fails.
class MemoryLimit : c10::Allocator {
 public:
  MemoryLimit(c10::Device device, size_t bytes) : is_cuda_(device.is_cuda()), bytes_(bytes) {
    if (!is_cuda_) {
      c10::SetCPUAllocator(this, kPriority);
      return;
    }
#ifdef PG_ANNOTATE_CUDA
    namespace cache = c10::cuda::CUDACachingAllocator;
    cache::emptyCache();
    size_t free = 0;
    size_t total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    const size_t allowed = cache::getDeviceStats(0).reserved_bytes[0].current + bytes;
    cache::setMemoryFraction(static_cast<double>(allowed) / static_cast<double>(total), 0);
#endif
  }
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;

  ~MemoryLimit() override {
    if (!is_cuda_) c10::SetCPUAllocator(unlimited_, kPriority);
#ifdef PG_ANNOTATE_CUDA
    if (is_cuda_) c10::cuda::CUDACachingAllocator::setMemoryFraction(1, 0);
#endif
  }

 private:
  static constexpr uint8_t kPriority = 255;

  c10::DataPtr allocate(size_t bytes) override {
    TORCH_CHECK_WITH(OutOfMemoryError, bytes <= bytes_, "the allocation exceeds the test's limit");
    return unlimited_->allocate(bytes);
  }
  c10::DeleterFnPtr raw_deleter() const override { return unlimited_->raw_deleter(); }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  bool is_cuda_;
  size_t bytes_;
  c10::Allocator* unlimited_ = c10::GetCPUAllocator();
};

}  // namespace pga::gpu
