#pragma once

// Conversions between our matrices and vectors and LibTorch's tensors.

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include <cstdint>
#include <ranges>
#include <span>

#include "tensor/matrix.h"

namespace pga {

// A 2-D tensor that shares the matrix's memory.
inline at::Tensor wrap_as_tensor(ConstMatrixView matrix) {
  const auto to_int64 = [](size_t value) { return static_cast<int64_t>(value); };
  return at::from_blob(const_cast<float*>(matrix.data_handle()),
                       {to_int64(matrix.extent(0)), to_int64(matrix.extent(1))},
                       {to_int64(matrix.stride(0)), to_int64(matrix.stride(1))});
}

// The values of a contiguous float tensor on the CPU.
inline std::span<const float> get_tensor_values(const at::Tensor& tensor) {
  return {tensor.const_data_ptr<float>(), static_cast<size_t>(tensor.numel())};
}

// A 1-D tensor that owns a copy of `values`, even if `device` is the CPU.
template <std::ranges::contiguous_range Values>
at::Tensor copy_to_device(c10::Device device, const Values& values) {
  using Value = std::ranges::range_value_t<Values>;
  constexpr at::ScalarType kType = c10::CppTypeToScalarType<Value>::value;
  return at::from_blob(const_cast<Value*>(values.data()), {std::ssize(values)}, kType)
      .to(device, kType, /*non_blocking=*/false, /*copy=*/true);
}

}  // namespace pga
