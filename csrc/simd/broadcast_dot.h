// The convolution step for instruction sets that broadcast straight from memory.
#pragma once

#include "simd/vectors.h"

namespace es::ES_ISA {

ES_INLINE F32 in_order(F32);

// A step's operand is just the address of its word.
struct BroadcastSource {
  using Source = const uint8_t*;

  static ES_INLINE Source source(const uint8_t* run) { return run; }
  template <int Run>
  static ES_INLINE Source operand(Source run, int index) {
    return run + 4 * (index % 4);
  }
};

template <int Pixels, int Blocks>
struct BroadcastFloatDot : BroadcastSource {
  static constexpr int kPixels = Pixels, kBlocks = Blocks, kWidePixels = Pixels;
  using Sum = F32;
  using Partial = F32;

  static ES_INLINE Partial begin(Sum sum) { return sum; }
  static ES_INLINE Partial step(Partial partial, Source word, int, Sum weights) {
    return in_order(partial + weights * load<float>(word));
  }
  static ES_INLINE Sum end(Sum, Partial partial) { return partial; }
};

}  // namespace es::ES_ISA
