// The primitives that 32-bit and 64-bit NEON share.
#pragma once

#include <arm_neon.h>

#define ES_VECTOR_BYTES 16
#include "simd/vectors.h"

namespace es::ES_ISA {

constexpr uint8_t kByteFlip = 0x80;
constexpr bool kFastIntegers = true;

ES_INLINE F32 min(F32 a, F32 b) { return F32(vminq_f32(float32x4_t(a), float32x4_t(b))); }
ES_INLINE F32 max(F32 a, F32 b) { return F32(vmaxq_f32(float32x4_t(a), float32x4_t(b))); }
ES_INLINE I16 in_order(I16 x) { return x; }
ES_INLINE F32 in_order(F32 x) {
  asm("" : "+w"(x));
  return x;
}
ES_INLINE I32 widen_bytes(const uint8_t* from) {
  return I32(vmovl_u16(vget_low_u16(vmovl_u8(vld1_u8(from)))));
}
ES_INLINE I16 mul_round(I16 a, I16 b) { return I16(vqrdmulhq_s16(int16x8_t(a), int16x8_t(b))); }

ES_INLINE I16 load_bytes(const uint8_t* from, uint8_t flip) {
  return I16(vmovl_u8(vld1_u8(from) ^ vdup_n_u8(flip)));
}

ES_INLINE void store_bytes(uint8_t* to, I16 shorts, uint8_t flip) {
  vst1_u8(to, vqmovun_s16(int16x8_t(shorts)) ^ vdup_n_u8(flip));
}

// What the convolution steps share: a run's words are held in one vector.
template <class Vector>
struct VectorSource {
  using Source = Vector;

  static ES_INLINE Source source(const uint8_t* run) { return load<Source>(run); }
};

// A step multiplies by one lane of that vector, and adds straight to the sums.
template <class SumVector, class Vector>
struct LaneDot : VectorSource<Vector> {
  using Sum = SumVector;
  using Partial = SumVector;

  template <int Run>
  static ES_INLINE Vector operand(Vector run, int) {
    return run;
  }
  static ES_INLINE Partial begin(Sum sum) { return sum; }
  static ES_INLINE Sum end(Sum, Partial partial) { return partial; }
};

}  // namespace es::ES_ISA
