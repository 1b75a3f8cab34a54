#pragma once

namespace pga::gpu {

class Gpu;

// Returns the first visible GPU. Requires that get_cuda_unavailable_reason() is empty.
const Gpu& get_cuda_gpu();

}  // namespace pga::gpu
