// Primitives for 64-bit NEON, with and without the dot-product extension.
#pragma once

#include <arm_neon.h>

#define ES_VECTOR_BYTES 16
#include "simd/vectors.h"

namespace es::ES_ISA {

constexpr uint8_t kByteFlip = 0x80;
constexpr bool kSplitsBlocks = false;
constexpr bool kFastIntegers = true;

ES_INLINE F32 min(F32 a, F32 b) { return F32(vminq_f32(float32x4_t(a), float32x4_t(b))); }
ES_INLINE F32 max(F32 a, F32 b) { return F32(vmaxq_f32(float32x4_t(a), float32x4_t(b))); }
ES_INLINE I16 in_order(I16 x) { return x; }
ES_INLINE I32 widen_bytes(const uint8_t* from) {
  return I32(vmovl_u16(vget_low_u16(vmovl_u8(vld1_u8(from)))));
}
ES_INLINE bool any(I32 mask) { return vmaxvq_u32(uint32x4_t(mask)); }
ES_INLINE I16 mul_round(I16 a, I16 b) { return I16(vqrdmulhq_s16(int16x8_t(a), int16x8_t(b))); }
ES_INLINE I16 narrow(const I32* sums) {
  return I16(vqmovn_high_s32(vqmovn_s32(int32x4_t(sums[0])), int32x4_t(sums[1])));
}

ES_INLINE I16 load_bytes(const uint8_t* from, uint8_t flip) {
  return I16(vmovl_u8(vld1_u8(from) ^ vdup_n_u8(flip)));
}

ES_INLINE void store_bytes(uint8_t* to, I16 shorts, uint8_t flip) {
  vst1_u8(to, vqmovun_s16(int16x8_t(shorts)) ^ vdup_n_u8(flip));
}

ES_INLINE U8 shuffle(U8 bytes, U8 indices) {
  return U8(vqtbl1q_u8(uint8x16_t(bytes), uint8x16_t(indices)));
}

// One load brings a whole run, and each step multiplies by one of its lanes.
struct FloatDot {
  static constexpr int kPixels = 4, kBlocks = 1;
  using Sum = F32;
  using Partial = F32;
  using Source = F32;

  static ES_INLINE Source source(const uint8_t* run) { return load<F32>(run); }
  static ES_INLINE Partial begin(Sum sum) { return sum; }
  static ES_INLINE Partial step(Partial partial, Source run, int index, Sum weights) {
    return partial + weights * run[index];
  }
  static ES_INLINE Sum end(Sum, Partial partial) { return partial; }
};

#ifdef ES_ISA_NEON_DOT

struct ByteDot {
  static constexpr int kPixels = 4, kBlocks = 1;
  static constexpr bool kShortPartials = false;
  using Sum = I32;
  using Partial = int32x4_t;
  using Source = int8x16_t;

  static ES_INLINE Source source(const uint8_t* run) { return load<Source>(run); }
  static ES_INLINE Partial begin(Sum sum) { return Partial(sum); }
  static ES_INLINE Partial step(Partial partial, Source run, int index, Sum weights) {
    const int8x16_t w = int8x16_t(weights);
    if (index == 0) return vdotq_laneq_s32(partial, w, run, 0);
    if (index == 1) return vdotq_laneq_s32(partial, w, run, 1);
    if (index == 2) return vdotq_laneq_s32(partial, w, run, 2);
    return vdotq_laneq_s32(partial, w, run, 3);
  }
  static ES_INLINE Sum end(Sum, Partial partial) { return Sum(partial); }
};

#else

// Sums a whole run in 16 bits before widening: eight of every ten instructions multiply.
struct ByteDot {
  static constexpr int kPixels = 2, kBlocks = 1;
  static constexpr bool kShortPartials = true;
  using Sum = I32;
  struct Partial {
    int16x8_t low, high;
  };
  using Source = const uint8_t*;

  static ES_INLINE Source source(const uint8_t* run) { return run; }
  static ES_INLINE Partial begin(Sum) { return {}; }
  static ES_INLINE Partial step(Partial partial, Source run, int index, Sum weights) {
    const int8x16_t x = int8x16_t(vdupq_n_s32(load<int32_t>(run + 4 * index)));
    const int8x16_t w = int8x16_t(weights);
    if (index == 0) return {vmull_s8(vget_low_s8(w), vget_low_s8(x)), vmull_high_s8(w, x)};
    return {vmlal_s8(partial.low, vget_low_s8(w), vget_low_s8(x)),
            vmlal_high_s8(partial.high, w, x)};
  }
  static ES_INLINE Sum end(Sum sum, Partial partial) {
    return Sum(vpadalq_s16(int32x4_t(sum), vpaddq_s16(partial.low, partial.high)));
  }
};

#endif

}  // namespace es::ES_ISA
