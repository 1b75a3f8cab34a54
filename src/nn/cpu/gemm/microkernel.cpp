#include "nn/cpu/gemm/microkernel.h"

#include <omp.h>

#include <cstring>
#include <dnnl.hpp>
#include <vector>

#include "nn/cpu/kernels/dot_product_kernels.h"
#include "nn/cpu/kernels/epilogue_kernels.h"
#include "nn/cpu/kernels/int16_accumulation_kernels.h"
#include "tensor/aligned_buffer.h"

namespace pga::nn {
namespace {

using dnnl::memory;
using DataType = memory::data_type;

const dnnl::engine& get_cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

// oneDNN's threading is disabled, because its order of summation varies with the thread count.
dnnl::stream& get_single_threaded_stream() {
  omp_set_num_threads(1);
  thread_local dnnl::stream stream(get_cpu_engine());
  return stream;
}

bool cpu_has_isa(dnnl::cpu_isa isa) {
  const auto bits = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

memory wrap_memory(const memory::desc& layout, const void* data) {
  return {layout, get_cpu_engine(), const_cast<void*>(data)};
}

class OneDnnMicrokernel : public Microkernel {
 public:
  OneDnnMicrokernel(GemmShape shape, DataType input_type, DataType weight_type, DataType sum_type,
                    const void* weights)
      : rows_({shape.rows, shape.inputs}, input_type, memory::format_tag::ab),
        sums_({shape.rows, shape.outputs}, sum_type, memory::format_tag::ab) {
    dnnl::stream& stream = get_single_threaded_stream();
    dnnl::primitive_attr attributes;
    // With a scratchpad for each caller, threads can share the primitive.
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const memory::dims dimensions{shape.inputs, shape.outputs};
    const dnnl::matmul::primitive_desc descriptor(
        get_cpu_engine(), rows_, {dimensions, weight_type, memory::format_tag::any}, sums_,
        attributes);
    scratch_ = descriptor.scratchpad_desc();
    matmul_ = dnnl::matmul(descriptor);
    memory unpacked = wrap_memory(
        {dimensions, sum_type == DataType::f32 ? sum_type : weight_type, memory::format_tag::ba},
        weights);
    weights_ = memory(descriptor.weights_desc(), get_cpu_engine());
    dnnl::reorder(unpacked, weights_).execute(stream, unpacked, weights_);
    stream.wait();
  }

  void multiply(const void* rows, void* sums, std::span<const int8_t>) const override {
    thread_local AlignedBuffer<uint8_t> scratch;
    dnnl::stream& stream = get_single_threaded_stream();
    matmul_.execute(stream, {{DNNL_ARG_SRC, wrap_memory(rows_, rows)},
                             {DNNL_ARG_WEIGHTS, weights_},
                             {DNNL_ARG_DST, wrap_memory(sums_, sums)},
                             {DNNL_ARG_SCRATCHPAD,
                              wrap_memory(scratch_, scratch.reserve(scratch_.get_size()))}});
    stream.wait();
  }

 private:
  memory::desc rows_;
  memory::desc sums_;
  memory::desc scratch_;
  dnnl::matmul matmul_;
  memory weights_;
};

// Packs weights as [outputs / panel_width, inputs / 4, panel_width, 4] bytes.
class PanelMicrokernel : public Microkernel {
 public:
  PanelMicrokernel(GemmShape shape, const int8_t* weights, int panel_width) : shape_(shape) {
    int8_t* packed = packed_.reserve(shape.inputs * shape.outputs);
    for (int panel = 0; panel < shape.outputs; panel += panel_width) {
      for (int input = 0; input < shape.inputs; input += 4) {
        for (int output = panel; output < panel + panel_width; ++output, packed += 4) {
          std::memcpy(packed, weights + output * shape.inputs + input, 4);
        }
      }
    }
  }

  std::span<const int8_t> get_packed_weights() const final {
    return {packed_.data(), static_cast<size_t>(shape_.inputs * shape_.outputs)};
  }

 protected:
  GemmShape get_shape() const { return shape_; }

 private:
  GemmShape shape_;
  AlignedBuffer<int8_t> packed_;
};

struct Int8DotMicrokernel : PanelMicrokernel {
  using PanelMicrokernel::PanelMicrokernel;

  void multiply(const void* rows, void* sums, std::span<const int8_t> next_weights) const override {
    multiply_with_int8_dot(get_shape(), static_cast<const uint8_t*>(rows),
                           get_packed_weights().data(), static_cast<int32_t*>(sums), next_weights);
  }
};

struct Bfloat16DotMicrokernel : PanelMicrokernel {
  using PanelMicrokernel::PanelMicrokernel;

  void multiply(const void* rows, void* sums, std::span<const int8_t> next_weights) const override {
    multiply_with_bfloat16_dot(get_shape(), static_cast<const uint8_t*>(rows),
                               get_packed_weights().data(), static_cast<float*>(sums),
                               next_weights);
  }
};

struct Int16Microkernel : PanelMicrokernel {
  using PanelMicrokernel::PanelMicrokernel;

  void multiply(const void* rows, void* sums, std::span<const int8_t>) const override {
    multiply_with_int16_accumulation(get_shape(), static_cast<const uint8_t*>(rows),
                                     get_packed_weights().data(), static_cast<int32_t*>(sums));
  }
};

MicrokernelType select_microkernel(Precision precision) {
  using enum MicrokernelType;
  if (precision == Precision::kFloat32 || cpu_has_isa(dnnl::cpu_isa::avx512_core_amx)) {
    return kOneDnn;
  }
  if (precision == Precision::kBfloat16) return cpu_has_bfloat16_dot() ? kDotProduct : kOneDnn;
  if (cpu_has_int8_dot()) return kDotProduct;
  // Without VNNI, oneDNN's int8 sums saturate.
  const bool has_vnni =
      cpu_has_isa(dnnl::cpu_isa::avx512_core_vnni) || cpu_has_isa(dnnl::cpu_isa::avx2_vnni);
  return has_vnni ? kOneDnn : kInt16Accumulation;
}

}  // namespace

std::unique_ptr<Microkernel> make_onednn_microkernel(GemmShape shape, const float* weights,
                                                     Precision precision) {
  const DataType type = precision == Precision::kBfloat16 ? DataType::bf16 : DataType::f32;
  return std::make_unique<OneDnnMicrokernel>(shape, type, type, DataType::f32, weights);
}

std::unique_ptr<Microkernel> make_onednn_microkernel(GemmShape shape, const int8_t* weights) {
  return std::make_unique<OneDnnMicrokernel>(shape, DataType::u8, DataType::s8, DataType::s32,
                                             weights);
}

std::unique_ptr<Microkernel> make_dot_microkernel(GemmShape shape, const float* weights) {
  std::vector<uint16_t> rounded(shape.outputs * shape.inputs);
  round_to_bfloat16(weights, shape.outputs, shape.inputs, shape.inputs, rounded.data(),
                    shape.inputs);
  return std::make_unique<Bfloat16DotMicrokernel>(
      GemmShape{shape.rows, 2 * shape.inputs, shape.outputs},
      reinterpret_cast<const int8_t*>(rounded.data()), get_dot_panel_width(shape.outputs));
}

std::unique_ptr<Microkernel> make_dot_microkernel(GemmShape shape, const int8_t* weights) {
  return std::make_unique<Int8DotMicrokernel>(shape, weights, get_dot_panel_width(shape.outputs));
}

std::unique_ptr<Microkernel> make_int16_microkernel(GemmShape shape, const int8_t* weights) {
  return std::make_unique<Int16Microkernel>(shape, weights, kChannelMultiple);
}

GemmConfig select_gemm_config(Precision precision) {
  return {precision, select_microkernel(precision)};
}

bool cpu_has_bfloat16() {
  return cpu_has_isa(dnnl::cpu_isa::avx512_core_bf16);
}

bool cpu_has_fast_int8() {
  return cpu_has_isa(dnnl::cpu_isa::avx2) || cpu_has_int8_dot();
}

}  // namespace pga::nn
