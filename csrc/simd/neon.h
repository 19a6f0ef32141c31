// Primitives for 64-bit NEON, with and without the dot-product extension.
#pragma once

#include "simd/arm.h"

namespace es::ES_ISA {

constexpr bool kRunsInOrder = true;

ES_INLINE bool any(I32 mask) { return vmaxvq_u32(uint32x4_t(mask)); }
ES_INLINE I16 narrow(const I32* sums) {
  return I16(vqmovn_high_s32(vqmovn_s32(int32x4_t(sums[0])), int32x4_t(sums[1])));
}

ES_INLINE F32 root(F32 x) { return F32(vsqrtq_f32(float32x4_t(x))); }
ES_INLINE float total(F32 x) { return vaddvq_f32(float32x4_t(x)); }
ES_INLINE I16 round_to_shorts(const F32* floats) {
  const I32 whole[2] = {I32(vcvtnq_s32_f32(float32x4_t(floats[0]))),
                        I32(vcvtnq_s32_f32(float32x4_t(floats[1])))};
  return narrow(whole);
}

ES_INLINE U8 shuffle(U8 bytes, U8 indices) {
  return U8(vqtbl1q_u8(uint8x16_t(bytes), uint8x16_t(indices)));
}

// The Cortex-A53 runs in order and cannot load while it multiplies, so these tiles fill the
// registers. Their steps are assembly because compilers reorder intrinsics, and then spill.
struct FloatDot : LaneDot<F32, F32> {
  static constexpr int kPixels = 4, kBlocks = 1;

  static ES_INLINE Partial step(Partial partial, Source run, int index, Sum weights) {
#define ES_LANE(i) \
  if (index == i)  \
  asm volatile("fmla %0.4s, %1.4s, %2.s[" #i "]" : "+w"(partial) : "w"(weights), "w"(run))
    ES_LANE(0);
    ES_LANE(1);
    ES_LANE(2);
    ES_LANE(3);
#undef ES_LANE
    return partial;
  }
};

using LongFloatDot = FloatDot;

#ifdef ES_ISA_NEON_DOT

constexpr WeightOrder kWeightOrder = WeightOrder::Plain;

struct ByteDot : LaneDot<I32, I8> {
  static constexpr int kPixels = 4, kBlocks = 1;
  static constexpr int kLongestRun = 0;

  static ES_INLINE Partial step(Partial partial, Source run, int index, Sum weights) {
    const int8x16_t w = int8x16_t(weights), x = int8x16_t(run);
    const int32x4_t sum = int32x4_t(partial);
    if (index == 0) return Sum(vdotq_laneq_s32(sum, w, x, 0));
    if (index == 1) return Sum(vdotq_laneq_s32(sum, w, x, 1));
    if (index == 2) return Sum(vdotq_laneq_s32(sum, w, x, 2));
    return Sum(vdotq_laneq_s32(sum, w, x, 3));
  }
};

#else

constexpr WeightOrder kWeightOrder = WeightOrder::ByPairs;

// Sums a whole run in 16 bits before widening: one lane has its even bytes, the next its odd ones.
// Four words are never broadcast. Three swaps bring each pair of bytes past each of four channels.
struct ByteDot : VectorSource<int8x16_t> {
  static constexpr int kPixels = 3, kBlocks = 1;
  static constexpr int kLongestRun = 8;
  using Sum = I32;
  using Partial = int16x8_t;

  template <int Run>
  static ES_INLINE Source operand(Source& run, int index) {
    if constexpr (Run < 4) {
      const U8 spread = {0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, 2, 3};
      return vqtbl1q_s8(run, uint8x16_t(spread + uint8_t(4 * index)));
    }
    if (index % 2 == 1) asm volatile("rev32 %0.8h, %0.8h" : "+w"(run));
    if (index % 4 == 2) asm volatile("rev64 %0.4s, %0.4s" : "+w"(run));
    return run;
  }
  static ES_INLINE Partial begin(Sum) { return vdupq_n_s16(0); }
  static ES_INLINE Partial step(Partial partial, Source x, int index, Sum weights) {
    if (index == 0)
      asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(partial) : "w"(weights), "w"(x));
    else
      asm volatile("smlal %0.8h, %1.8b, %2.8b" : "+w"(partial) : "w"(weights), "w"(x));
    return partial;
  }
  static ES_INLINE Partial second_step(Partial partial, Source x, Sum weights) {
    asm volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(partial) : "w"(weights), "w"(x));
    return partial;
  }
  static ES_INLINE Sum end(Sum sum, Partial partial) {
    asm volatile("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"(partial));
    return sum;
  }
};

#endif

}  // namespace es::ES_ISA
