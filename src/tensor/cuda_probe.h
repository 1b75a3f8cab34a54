#pragma once

#include <string>

namespace pga {

// Returns an empty string if a GPU is present and can run LibTorch's kernels.
std::string get_cuda_unavailable_reason();

}  // namespace pga
