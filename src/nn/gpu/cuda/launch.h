#pragma once

#include <cuda_runtime_api.h>

#include "nn/gpu/kernels/any_kernel.h"

namespace pga::gpu {

cudaError_t launch_on_cuda(const AnyKernel& kernel, cudaStream_t stream);

}  // namespace pga::gpu
