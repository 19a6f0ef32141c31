// Primitives for 32-bit NEON, which has half the registers of the 64-bit one.
#pragma once

#include "simd/arm.h"

namespace es::ES_ISA {

constexpr bool kRunsInOrder = false;  // the cores do, but those loops need 32 registers
constexpr WeightOrder kWeightOrder = WeightOrder::ByPairs;

ES_INLINE bool any(I32 mask) {
  const uint32x2_t halves = vreinterpret_u32_u16(vmovn_u32(uint32x4_t(mask)));
  return vget_lane_u32(vpmax_u32(halves, halves), 0);
}
ES_INLINE I16 narrow(const I32* sums) {
  return I16(vcombine_s16(vqmovn_s32(int32x4_t(sums[0])), vqmovn_s32(int32x4_t(sums[1]))));
}

// NEON here only estimates roots.
ES_INLINE F32 root(F32 x) {
  return F32{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
             __builtin_sqrtf(x[3])};
}
ES_INLINE float total(F32 x) {
  const float32x2_t halves = vadd_f32(vget_low_f32(float32x4_t(x)), vget_high_f32(float32x4_t(x)));
  return vget_lane_f32(vpadd_f32(halves, halves), 0);
}
ES_INLINE I16 round_to_shorts(const F32* floats) {
  const F32 least = splat<F32>(-32768.0f), most = splat<F32>(32767.0f);
  const I32 whole[2] = {rounded(min(max(floats[0], least), most)),
                        rounded(min(max(floats[1], least), most))};
  return narrow(whole);
}

ES_INLINE U8 shuffle(U8 bytes, U8 indices) {
  const uint8x8x2_t table = {{vget_low_u8(uint8x16_t(bytes)), vget_high_u8(uint8x16_t(bytes))}};
  return U8(vcombine_u8(vtbl2_u8(table, vget_low_u8(uint8x16_t(indices))),
                        vtbl2_u8(table, vget_high_u8(uint8x16_t(indices)))));
}

// The steps are assembly because GCC copies each half of a vector that an intrinsic names. %q is a
// whole register, %e its low half and %f its high one; a scalar must be in the first eight.
struct FloatDot : LaneDot<F32, F32> {
  static constexpr int kPixels = 2, kBlocks = 1;

  static ES_INLINE Partial step(Partial partial, Source run, int index, Sum weights) {
#define ES_LANE(i, scalar) \
  if (index == i)          \
  asm volatile("vmla.f32 %q0, %q1, " scalar : "+w"(partial) : "w"(weights), "t"(run))
    ES_LANE(0, "%e2[0]");
    ES_LANE(1, "%e2[1]");
    ES_LANE(2, "%f2[0]");
    ES_LANE(3, "%f2[1]");
#undef ES_LANE
    return partial;
  }
};

using LongFloatDot = FloatDot;

// The method of neon.h: a run is summed in 16 bits, and swaps bring each pair of bytes past each
// channel. The 32-bit sums are touched once a run, so they may wait in memory.
struct ByteDot : VectorSource<U8> {
  static constexpr int kPixels = 2, kBlocks = 1;
  static constexpr int kLongestRun = 8;
  using Sum = I32;
  using Partial = I16;

  template <int Run>
  static ES_INLINE Source operand(Source& run, int index) {
    if constexpr (Run < 4) {
      Source pairs;
#define ES_WORD(i, first, second) \
  if (index == i)                 \
  asm volatile("vdup.16 %e0, " first "\n\tvdup.16 %f0, " second : "=&w"(pairs) : "w"(run))
      ES_WORD(0, "%e1[0]", "%e1[1]");
      ES_WORD(1, "%e1[2]", "%e1[3]");
      ES_WORD(2, "%f1[0]", "%f1[1]");
#undef ES_WORD
      return pairs;
    }
    if (index % 2 == 1) asm volatile("vrev32.16 %q0, %q0" : "+w"(run));
    if (index % 4 == 2) asm volatile("vrev64.32 %q0, %q0" : "+w"(run));
    return run;
  }
  static ES_INLINE Partial begin(Sum) { return I16{}; }
  static ES_INLINE Partial step(Partial partial, Source x, int index, Sum weights) {
    if (index == 0)
      asm volatile("vmull.s8 %q0, %e1, %e2" : "=w"(partial) : "w"(weights), "w"(x));
    else
      asm volatile("vmlal.s8 %q0, %e1, %e2" : "+w"(partial) : "w"(weights), "w"(x));
    return partial;
  }
  static ES_INLINE Partial second_step(Partial partial, Source x, Sum weights) {
    asm volatile("vmlal.s8 %q0, %f1, %f2" : "+w"(partial) : "w"(weights), "w"(x));
    return partial;
  }
  static ES_INLINE Sum end(Sum sum, Partial partial) {
    return Sum(vpadalq_s16(int32x4_t(sum), int16x8_t(partial)));
  }
};

}  // namespace es::ES_ISA
