#!/usr/bin/env bash
# After `make gpu-bundle`: runs the bundle, which needs no GPU, and lints the sources that only it compiles.
# Then compiles the CUDA sources against the LibTorch that CUDA=1 installs.
. "$(dirname "$0")/common.sh"

ensure_tools
PATH=$pytorch/bin:$PATH "$root/build/gpu-bundle/run.sh"
# What clang-tidy cannot read, nvcc has compiled with warnings as errors.
run_clang_tidy "$root/build/gpu-bundle-objects" 'src/nn/gpu/cuda/'

CUDA=1
. "$(dirname "$0")/common.sh"
ensure_product_environment
configure_once "$build"
PATH=$prefix/bin:$PATH cmake --build "$build" --parallel "$(nproc)" \
  --target src/nn/gpu/cuda/CMakeFiles/nn_cuda.dir/cuda_gpu.cpp.o
