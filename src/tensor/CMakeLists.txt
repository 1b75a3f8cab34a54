add_precompiled_headers(openmp_headers)
target_link_libraries(openmp_headers PRIVATE OpenMP::OpenMP_CXX)

add_component(tensor
  DEPENDS common libtorch nlohmann_json::nlohmann_json DNNL::dnnl hwy::hwy TBB::tbb OpenMP::OpenMP_CXX
  REUSE_HEADERS openmp_headers
  SOURCES
    aligned_buffer.h
    compute_device.cpp compute_device.h
    cuda_probe.cpp cuda_probe.h
    matmul.cpp matmul.h
    matrix.h
    parallel.cpp parallel.h
    safetensors.cpp safetensors.h
    simd.h
    torch_device.h
    torch_error.h
    torch_interop.h
    vector_ops.h
    vector_ops_kernels.cpp
)
