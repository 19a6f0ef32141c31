// Primitives for AVX2 with FMA.
#pragma once

#define ES_VECTOR_BYTES 32
#include "simd/x86.h"

namespace es::ES_ISA {

constexpr WeightOrder kWeightOrder = WeightOrder::MiddleQuartersSwapped;

ES_INLINE F32 min(F32 a, F32 b) { return _mm256_min_ps(a, b); }
ES_INLINE F32 max(F32 a, F32 b) { return _mm256_max_ps(a, b); }
ES_INLINE I32 widen_bytes(const uint8_t* from) {
  return I32(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(from))));
}
ES_INLINE F32 in_order(F32 x) {
  asm volatile("" : "+x"(x));
  return x;
}
ES_INLINE bool any(I32 mask) { return _mm256_movemask_ps(__m256(mask)); }
ES_INLINE I16 narrow(const I32 (&sums)[2]) {
  return I16(_mm256_packs_epi32(__m256i(sums[0]), __m256i(sums[1])));
}
// A half block's weights are in plain order.
ES_INLINE I16 narrow(const I32 (&sums)[1]) {
  const __m256i half = __m256i(sums[0]);
  return I16(_mm256_permute4x64_epi64(_mm256_packs_epi32(half, half), 0x88));
}

ES_INLINE F32 root(F32 x) { return _mm256_sqrt_ps(x); }
ES_INLINE float total(F32 x) { return total_of_eight(x); }
ES_INLINE I16 round_to_shorts(const F32* floats) {
  const I32 whole[2] = {I32(_mm256_cvtps_epi32(floats[0])), I32(_mm256_cvtps_epi32(floats[1]))};
  return I16(_mm256_permute4x64_epi64(__m256i(narrow(whole)), 0xD8));
}

using FloatDot = BroadcastFloatDot<4, 1>;

// Left to itself, GCC moves sums between registers, and spills so large a tile.
struct LongFloatDot : BroadcastFloatDot<6, 1> {
  static ES_INLINE Partial step(Partial partial, Source word, int, Sum weights) {
    const F32 x = splat<F32>(load<float>(word));
    asm volatile("vfmadd231ps %2, %1, %0" : "+x"(partial) : "x"(x), "x"(weights));
    return partial;
  }
};

// Sums a whole run in 16 bits before widening: five multiplies for a run of four, not eight.
struct ByteDot : BroadcastSource {
  static constexpr int kPixels = 3, kBlocks = 2, kWidePixels = 1;
  static constexpr int kLongestRun = 8;
  using Sum = I32;
  using Partial = I16;

  static ES_INLINE Partial begin(Sum) { return I16{}; }
  static ES_INLINE Partial step(Partial partial, Source word, int, Sum weights) {
    const __m256i x = _mm256_set1_epi32(load<int32_t>(word));
    return in_order(partial + I16(_mm256_maddubs_epi16(x, __m256i(weights))));
  }
  static ES_INLINE Sum end(Sum sum, Partial partial) {
    return sum + I32(_mm256_madd_epi16(__m256i(partial), _mm256_set1_epi16(1)));
  }
};

}  // namespace es::ES_ISA
