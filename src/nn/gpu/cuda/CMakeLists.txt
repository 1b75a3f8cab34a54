# Nothing here links the CUDA driver, so a program starts without one.
find_library(TORCH_C10_CUDA_LIBRARY c10_cuda REQUIRED)
find_library(CUDA_RUNTIME_LIBRARY libcudart.so.13 REQUIRED)

add_component(nn_cuda
  DEPENDS nn_gpu ${TORCH_C10_CUDA_LIBRARY} ${CUDA_RUNTIME_LIBRARY}
  SOURCES
    cuda_gpu.cpp cuda_gpu.h
    launch.cu launch.h
)
target_include_directories(nn_cuda SYSTEM PUBLIC ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_compile_definitions(nn_cuda INTERFACE PG_ANNOTATE_CUDA)
target_compile_options(nn_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
set_target_properties(nn_cuda PROPERTIES CUDA_STANDARD 20)
