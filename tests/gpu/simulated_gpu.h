#pragma once

#include "nn/gpu/gpu.h"

namespace pga::gpu {

// Runs the GPU path on the CPU: our kernels thread by thread, and LibTorch's operators as they are.
class SimulatedGpu : public Gpu {
 public:
  SimulatedGpu() : Gpu([] { return c10::Stream(c10::Stream::DEFAULT, c10::kCPU); }) {}

  c10::Device get_device() const override { return c10::kCPU; }
  void launch(const AnyKernel& kernel) const override;
  std::function<void()> capture_graph(const std::function<void()>& work) const override {
    work();
    return work;
  }
};

// The real GPU if this build and this machine have one, and else a simulated one.
const Gpu& get_test_gpu();

}  // namespace pga::gpu
