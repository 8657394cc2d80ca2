#pragma once

// The instruction sets that the files of this folder are compiled for. It must come before Highway's headers.

#include <hwy/detect_compiler_arch.h>

// Zen 4 and Sapphire Rapids, which older releases of Highway have no names for.
#define PUMICE_AVX512_BFLOAT16 (HWY_AVX3_DL >> 1 | HWY_AVX3_DL >> 3)

// The later kinds of AVX-512 add only dot products, so one file alone asks for them.
#ifdef PUMICE_DOT_PRODUCTS
#define PUMICE_AVX512_KINDS (HWY_AVX3 | HWY_AVX3_DL | PUMICE_AVX512_BFLOAT16)
#define HWY_WANT_AVX3_DL
#else
#define PUMICE_AVX512_KINDS HWY_AVX3
#endif

// A better target has a lower bit. SVE is left out, because its vectors cannot be kept in arrays.
#if HWY_ARCH_X86
#define HWY_DISABLED_TARGETS (((HWY_SSSE3 << 1) - 1) & ~(PUMICE_AVX512_KINDS | HWY_AVX2))
#elif HWY_ARCH_ARM_A64
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLED_TARGETS ((HWY_NEON - 1) & ~(HWY_NEON >> 2))
#else
#define HWY_COMPILE_ONLY_EMU128
#endif
// Highway's other fallback has one lane, and these kernels need four.
#define HWY_BROKEN_EMU128 0
