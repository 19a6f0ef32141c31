// The 16-bit and byte primitives that AVX2 and AVX-512 share.
#pragma once

#ifdef ES_EMULATE_INTRINSICS  // lets the tests run AVX-512 code on a CPU that lacks it
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#else
#include <immintrin.h>
#endif

#include "simd/broadcast_dot.h"

namespace es::ES_ISA {

constexpr uint8_t kByteFlip = 0;
constexpr bool kRunsInOrder = false;
constexpr bool kFastIntegers = true;

ES_INLINE I16 in_order(I16 x) {
  asm("" : "+x"(x));
  return x;
}

ES_INLINE I16 mul_round(I16 a, I16 b) { return I16(_mm256_mulhrs_epi16(__m256i(a), __m256i(b))); }

ES_INLINE I16 load_bytes(const uint8_t* from, uint8_t flip) {
  return I16(_mm256_cvtepu8_epi16(__m128i(load<U8>(from) ^ flip)));
}

ES_INLINE void store_bytes(uint8_t* to, I16 shorts, uint8_t flip) {
  const __m256i both = __m256i(shorts);
  const __m128i low = _mm256_castsi256_si128(both), high = _mm256_extracti128_si256(both, 1);
  store(to, U8(_mm_packus_epi16(low, high)) ^ flip);
}

ES_INLINE float total_of_eight(__m256 x) {
  __m128 sums = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  sums = _mm_add_ps(sums, _mm_movehl_ps(sums, sums));
  return _mm_cvtss_f32(_mm_add_ss(sums, _mm_movehdup_ps(sums)));
}

ES_INLINE U8 shuffle(U8 bytes, U8 indices) {
  return U8(_mm_shuffle_epi8(__m128i(bytes), __m128i(indices)));
}

}  // namespace es::ES_ISA
