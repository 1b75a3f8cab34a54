# Defines the target `libtorch`. Torch's own CMake package wants a CUDA compiler whenever the
# library has CUDA support, though nothing here needs one.
find_path(TORCH_INCLUDE_DIR ATen/core/Tensor.h REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
find_library(TORCH_C10_LIBRARY c10 REQUIRED)
find_library(TORCH_CUDA_LIBRARY torch_cuda)

add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE ${TORCH_INCLUDE_DIR})
target_link_libraries(libtorch INTERFACE ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY})
# Headers then declare only the operators that a file includes, which compiles several times faster.
target_compile_definitions(libtorch INTERFACE AT_PER_OPERATOR_HEADERS)
if(TORCH_CUDA_LIBRARY)
  # No symbol of it is named: it registers its kernels when it is loaded.
  target_link_libraries(libtorch INTERFACE
    -Wl,--push-state,--no-as-needed,${TORCH_CUDA_LIBRARY},--pop-state)
endif()
