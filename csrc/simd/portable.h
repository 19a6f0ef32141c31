// Primitives in plain C++, for any CPU.
#pragma once

#define ES_VECTOR_BYTES 16
#include "simd/broadcast_dot.h"

namespace es::ES_ISA {

constexpr uint8_t kByteFlip = 0;
constexpr bool kRunsInOrder = false;
constexpr WeightOrder kWeightOrder = WeightOrder::Plain;
constexpr bool kFastIntegers = false;

ES_INLINE F32 min(F32 a, F32 b) { return lesser(a, b); }
ES_INLINE F32 max(F32 a, F32 b) { return greater(a, b); }
ES_INLINE I16 in_order(I16 x) { return x; }
ES_INLINE I32 widen_bytes(const uint8_t* from) { return I32{from[0], from[1], from[2], from[3]}; }
ES_INLINE F32 in_order(F32 x) { return x; }
ES_INLINE bool any(I32 mask) { return mask[0] | mask[1] | mask[2] | mask[3]; }

ES_INLINE I16 mul_round(I16 a, I16 b) {
  I16 product{};
  for (int i = 0; i < kShortLanes; ++i) product[i] = int16_t((a[i] * b[i] + (1 << 14)) >> 15);
  return product;
}

ES_INLINE I16 narrow(const I32* sums) {
  I16 shorts{};
  for (int i = 0; i < kShortLanes; ++i)
    shorts[i] = int16_t(lesser(greater(sums[i / kLanes][i % kLanes], -32768), 32767));
  return shorts;
}

ES_INLINE F32 root(F32 x) {
  for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
}
ES_INLINE float total(F32 x) { return (x[0] + x[2]) + (x[1] + x[3]); }
ES_INLINE I16 round_to_shorts(const F32* floats) {
  I32 whole[2];
  for (int i = 0; i < 2; ++i)
    whole[i] = rounded(min(max(floats[i], splat<F32>(-32768.0f)), splat<F32>(32767.0f)));
  return narrow(whole);
}

typedef uint8_t HalfBytes __attribute__((vector_size(kShortLanes)));

ES_INLINE I16 load_bytes(const uint8_t* from, uint8_t flip) {
  return __builtin_convertvector(load<HalfBytes>(from) ^ flip, I16);
}

ES_INLINE void store_bytes(uint8_t* to, I16 shorts, uint8_t flip) {
  const I16 clamped = lesser(greater(shorts, I16{}), splat<I16>(int16_t{255}));
  store(to, __builtin_convertvector(clamped, HalfBytes) ^ flip);
}

ES_INLINE U8 shuffle(U8 bytes, U8 indices) {
  U8 picked{};
  for (int i = 0; i < 16; ++i) picked[i] = bytes[indices[i] & 15];
  return picked;
}

using FloatDot = BroadcastFloatDot<3, 1>;
using LongFloatDot = FloatDot;

struct ByteDot : BroadcastSource {
  static constexpr int kPixels = 1, kBlocks = 1;
  static constexpr int kLongestRun = 4;
  using Sum = I32;
  using Partial = I16;

  static ES_INLINE Partial begin(Sum) { return I16{}; }
  static ES_INLINE Partial step(Partial partial, Source word, int, Sum weights) {
    const I16 x = I16(splat<I32>(load<int32_t>(word))), w = I16(weights);
    return partial + (x & 255) * (((w & 255) ^ 128) - 128) + ((x >> 8) & 255) * (w >> 8);
  }
  static ES_INLINE Sum end(Sum sum, Partial partial) {
    const I32 pairs = I32(partial);
    return sum + (pairs >> 16) + (((pairs & 0xFFFF) ^ 0x8000) - 0x8000);
  }
};

}  // namespace es::ES_ISA
