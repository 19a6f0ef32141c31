// The float convolution step for instruction sets that broadcast straight from memory.
#pragma once

#include "simd/vectors.h"

namespace es::ES_ISA {

template <int Pixels, int Blocks>
struct BroadcastFloatDot {
  static constexpr int kPixels = Pixels, kBlocks = Blocks;
  using Sum = F32;
  using Partial = F32;
  using Source = const uint8_t*;

  static ES_INLINE Source source(const uint8_t* run) { return run; }
  static ES_INLINE Partial begin(Sum sum) { return sum; }
  static ES_INLINE Partial step(Partial partial, Source run, int index, Sum weights) {
    return partial + weights * load<float>(run + 4 * index);
  }
  static ES_INLINE Sum end(Sum, Partial partial) { return partial; }
};

}  // namespace es::ES_ISA
