#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "nn/cpu/kernels/tiling.h"
#include "nn/device.h"

namespace pga::nn {

// Multiplies contiguous rows by one block of prepacked weights, on the calling thread: float or
// bfloat16 operands to float sums, or uint8 rows and int8 weights to int32 sums.
class Microkernel {
 public:
  virtual ~Microkernel() = default;
  // It may prefetch `next_weights` as it runs.
  virtual void multiply(const void* rows, void* sums,
                        std::span<const int8_t> next_weights) const = 0;
  // Empty if the weights are not worth prefetching.
  virtual std::span<const int8_t> get_packed_weights() const { return {}; }
};

// In all of these `weights` is [outputs, inputs], and is copied.
std::unique_ptr<Microkernel> make_onednn_microkernel(GemmShape shape, const float* weights,
                                                     Precision precision);
std::unique_ptr<Microkernel> make_onednn_microkernel(GemmShape shape, const int8_t* weights);

// These multiply kStripRows rows. Floats are rounded to bfloat16, and shape.inputs must be even.
std::unique_ptr<Microkernel> make_dot_microkernel(GemmShape shape, const float* weights);
std::unique_ptr<Microkernel> make_dot_microkernel(GemmShape shape, const int8_t* weights);

// The weights must respect kInt16MaxWeightSum.
std::unique_ptr<Microkernel> make_int16_microkernel(GemmShape shape, const int8_t* weights);

enum class MicrokernelType { kOneDnn, kDotProduct, kInt16Accumulation };

struct GemmConfig {
  Precision precision = Precision::kFloat32;
  MicrokernelType microkernel = MicrokernelType::kOneDnn;
};

// Selects the fastest microkernel that is exact on this CPU. Nothing else makes that choice.
GemmConfig select_gemm_config(Precision precision);

bool cpu_has_bfloat16();
// Whether any int8 microkernel is faster than float32 on this CPU.
bool cpu_has_fast_int8();

}  // namespace pga::nn
