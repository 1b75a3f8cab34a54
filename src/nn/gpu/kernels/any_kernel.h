#pragma once

#include <c10/util/Half.h>

#include <variant>

#include "nn/gpu/kernels/huffman_kernel.h"
#include "nn/gpu/kernels/idct_kernel.h"
#include "nn/gpu/kernels/norm_kernel.h"
#include "nn/gpu/kernels/resize_kernel.h"

namespace pga::gpu {

using AnyKernel =
    std::variant<NormKernel<float>, NormKernel<c10::Half>, NormKernel<c10::Half, 48>,
                 NormKernel<c10::Half, 96>, NormKernel<c10::Half, 192>, NormKernel<c10::Half, 384>,
                 HuffmanKernel, IdctKernel, HorizontalResizeKernel, VerticalResizeKernel>;

}  // namespace pga::gpu
