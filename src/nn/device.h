#pragma once

#include <string>
#include <string_view>

namespace pga::nn {

// The element type of matmul operands. Accumulators always have 32 bits.
enum class Precision { kFloat32, kBfloat16, kFloat16, kInt8 };

constexpr std::string_view get_precision_name(Precision precision) {
  if (precision == Precision::kFloat32) return "float32";
  if (precision == Precision::kInt8) return "int8";
  return precision == Precision::kBfloat16 ? "bfloat16" : "float16";
}

// Where backbones run, and in which precision.
struct Device {
  bool is_gpu = false;
  Precision precision = Precision::kFloat32;
  std::string gpu_unavailable_reason;
};

}  // namespace pga::nn
