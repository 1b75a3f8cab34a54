#pragma once

// What the GPU path needs beyond LibTorch's operators. cuda/ implements it, and the tests simulate
// it on the CPU.

#include <c10/core/Stream.h>

#include <functional>

#include "nn/gpu/kernels/any_kernel.h"
#include "nn/gpu/stream_pool.h"

namespace pga::gpu {

class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual c10::Device get_device() const = 0;

  // On the current stream.
  virtual void launch(const AnyKernel& kernel) const = 0;

  // Returns a function that replays the kernels of `work`. Both calls must be on the same stream of
  // the pool, whose graphs share their temporary memory: `work` must leave no allocation behind.
  virtual std::function<void()> capture_graph(const std::function<void()>& work) const = 0;

  // Runs `work` on the thread of an idle stream, and returns when the device has finished it.
  void run_on_stream(const StreamPool::Work& work) const { streams_.run(work); }

 protected:
  explicit Gpu(const std::function<c10::Stream()>& create_stream) : streams_(create_stream) {}

 private:
  mutable StreamPool streams_;
};

}  // namespace pga::gpu
