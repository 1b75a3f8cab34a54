add_component(nn_gpu
  DEPENDS nn image
  REUSE_HEADERS openmp_headers
  SOURCES
    captured_network.cpp captured_network.h
    fused_layers.cpp fused_layers.h
    gpu.h
    gpu_backbone.cpp gpu_backbone.h
    image_input.cpp image_input.h
    jpeg.cpp jpeg.h
    stream_pool.cpp stream_pool.h
    kernels/any_kernel.h
    kernels/huffman_kernel.h
    kernels/idct_kernel.h
    kernels/jpeg_frame.h
    kernels/kernel.h
    kernels/norm_kernel.h
    kernels/resize_kernel.h
)
