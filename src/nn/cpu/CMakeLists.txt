add_component(nn_cpu
  DEPENDS nn
  REUSE_HEADERS openmp_headers
  SOURCES
    cpu_backbone.cpp cpu_backbone.h
    layer_builder.cpp layer_builder.h
    text_tower.cpp text_tower.h
    transformer_layers.cpp transformer_layers.h
    gemm/gemm.cpp gemm/gemm.h
    gemm/gemm_input.cpp gemm/gemm_input.h
    gemm/im2col.cpp gemm/im2col.h
    gemm/microkernel.cpp gemm/microkernel.h
    gemm/quantized_weights.cpp gemm/quantized_weights.h
    kernels/attention_kernels.cpp kernels/attention_kernels.h
    kernels/bfloat16_dot-inl.h
    kernels/dot_product_kernels.cpp kernels/dot_product_kernels.h
    kernels/epilogue_kernels.cpp kernels/epilogue_kernels.h
    kernels/gelu_table.h
    kernels/int16_accumulation_kernels.cpp kernels/int16_accumulation_kernels.h
    kernels/layer_kernels.cpp kernels/layer_kernels.h
    kernels/tiling.h
)
