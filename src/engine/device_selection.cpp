#include "engine/device_selection.h"

#include "nn/cpu/cpu_backbone.h"
#include "tensor/cuda_probe.h"

namespace pga::engine {

nn::Device select_device(bool allow_gpu, bool allow_reduced_precision) {
  nn::Device device{.gpu_unavailable_reason =
                        allow_gpu ? get_cuda_unavailable_reason() : "pg_annotate.device is cpu"};
  device.is_gpu = device.gpu_unavailable_reason.empty();
  if (allow_reduced_precision) {
    device.precision = device.is_gpu ? nn::Precision::kFloat16 : nn::select_fastest_cpu_precision();
  }
  return device;
}

}  // namespace pga::engine
