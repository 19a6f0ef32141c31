// Selects the primitives of the instruction set that this translation unit is compiled for.
//
// Every header provides the same names, with bit-identical integer results:
//   mul_round(a, b)          (a * b + 2^14) >> 15, per 16-bit lane
//   narrow(sums)             32-bit sums, saturated to one I16
//   load_bytes, store_bytes  unsigned bytes to and from an I16; the store saturates
//   widen_bytes              unsigned bytes to an I32; it may read twice as many
//   shuffle(bytes, indices)  picks among 16 bytes
//   any(mask)                whether a comparison held in some lane
//   min, max, root           on F32
//   total(floats)            the sum of the lanes, in an order of its own
//   round_to_shorts(floats)  to the nearest, ties to even, saturated to one I16
//   in_order(vector)         stops the compiler from reordering the work on it
//   FloatDot, ByteDot        the inner step of a convolution, and its tiles: kPixels by one
//                            block, and kWidePixels by kBlocks where that is more than one
//   LongFloatDot             FloatDot with the tile that suits long sums
//   kByteFlip                XORed into stored bytes, where only signed products exist
//   kWeightOrder             how ByteDot and narrow() want a block's weights
//   kRunsInOrder             whether loops should keep dependent instructions far apart
#pragma once

#include "kernels/kernels.h"

#if defined(ES_ISA_AVX512)
#include "simd/avx512.h"
#elif defined(ES_ISA_AVX2)
#include "simd/avx2.h"
#elif defined(ES_ISA_NEON) || defined(ES_ISA_NEON_DOT)
#include "simd/neon.h"
#elif defined(ES_ISA_NEON_V7)
#include "simd/neon_v7.h"
#else
#include "simd/portable.h"
#endif
