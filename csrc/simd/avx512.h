// Primitives for AVX-512 with VNNI.
#pragma once

#define ES_VECTOR_BYTES 64
#include "simd/x86.h"

namespace es::ES_ISA {

constexpr WeightOrder kWeightOrder = WeightOrder::Plain;

// The masked forms compile to the same instructions; the plain ones trip a GCC 12 warning.
ES_INLINE F32 min(F32 a, F32 b) { return F32(_mm512_maskz_min_ps(0xFFFF, __m512(a), __m512(b))); }
ES_INLINE F32 max(F32 a, F32 b) { return F32(_mm512_maskz_max_ps(0xFFFF, __m512(a), __m512(b))); }
ES_INLINE I32 widen_bytes(const uint8_t* from) {
  return __builtin_convertvector(load_bytes(from, 0), I32);
}
ES_INLINE F32 in_order(F32 x) { return x; }
ES_INLINE bool any(I32 mask) { return _mm512_movepi32_mask(__m512i(mask)); }
ES_INLINE I16 narrow(const I32* sums) {
  return I16(_mm512_maskz_cvtsepi32_epi16(0xFFFF, __m512i(sums[0])));
}

ES_INLINE F32 root(F32 x) { return F32(_mm512_mask_sqrt_ps(__m512(x), 0xFFFF, __m512(x))); }
ES_INLINE float total(F32 x) {
  const auto* halves = reinterpret_cast<const uint8_t*>(&x);
  return total_of_eight(_mm256_add_ps(load<__m256>(halves), load<__m256>(halves + 32)));
}
ES_INLINE I16 round_to_shorts(const F32* floats) {
  const I32 whole = rounded(min(splat<F32>(32767.0f), max(splat<F32>(-32768.0f), floats[0])));
  return narrow(&whole);
}

using FloatDot = BroadcastFloatDot<8, 2>;
using LongFloatDot = FloatDot;

struct ByteDot : BroadcastSource {
  static constexpr int kPixels = 8, kBlocks = 2, kWidePixels = 8;
  static constexpr int kLongestRun = 0;
  using Sum = I32;
  using Partial = I32;

  static ES_INLINE Partial begin(Sum sum) { return sum; }
  static ES_INLINE Partial step(Partial partial, Source word, int, Sum weights) {
    const __m512i x = _mm512_set1_epi32(load<int32_t>(word));
    return I32(_mm512_dpbusd_epi32(__m512i(partial), x, __m512i(weights)));
  }
  static ES_INLINE Sum end(Sum, Partial partial) { return partial; }
};

}  // namespace es::ES_ISA
