# Enables the CUDA language. NVCC_PREFIX is an environment with nvcc and its own host compiler.
set(CMAKE_CUDA_COMPILER ${NVCC_PREFIX}/bin/nvcc)
file(GLOB CMAKE_CUDA_HOST_COMPILER ${NVCC_PREFIX}/bin/*-g++)
# Turing, Ampere and Ada, and Hopper. The driver compiles the last for anything newer.
set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)
# Programs link the product's libraries, not those of that environment.
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES "")
set(CMAKE_CUDA_IMPLICIT_LINK_LIBRARIES "")
