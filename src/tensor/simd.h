#pragma once

// Include this before Highway, which compiles a *_kernels.cpp once for each instruction set. The
// disabled targets are no faster than the next older one, or have sizeless vectors, which cannot be
// array elements.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)
#include <hwy/targets.h>
