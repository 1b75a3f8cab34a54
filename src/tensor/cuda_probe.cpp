#include "tensor/cuda_probe.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/ones.h>

namespace pga {

std::string get_cuda_unavailable_reason() {
  const auto& cuda = at::detail::getCUDAHooks();
  if (!cuda.isBuilt()) return "this build has no CUDA support";
  try {
    if (!cuda.hasCUDA()) return "no CUDA device or driver was found";
    // An outdated driver, or a GPU without kernels in this build, fails only at a kernel launch.
    at::ones({1}, at::kCUDA).add_(1).cpu();
    return {};
  } catch (const c10::Error& error) {
    return std::string("CUDA failed: ") + error.what_without_backtrace();
  }
}

}  // namespace pga
