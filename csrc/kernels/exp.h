// The exponential of a vector, to about two units in the last place. It saturates at e^-87 and
// e^88.
#pragma once

#include "simd/simd.h"

namespace es::ES_ISA {

ES_INLINE F32 exp(F32 x) {
  x = min(splat<F32>(88.0f), max(splat<F32>(-87.0f), x));
  // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
  constexpr float kRounder = 12582912.0f;
  const F32 shifted = x * 1.44269504f + kRounder, twos = shifted - kRounder;
  const F32 rest = x - twos * 0.693359375f + twos * 2.12194440e-4f;  // ln 2, in two parts
  F32 series = splat<F32>(1.0f / 720);
  series = series * rest + 1.0f / 120;
  series = series * rest + 1.0f / 24;
  series = series * rest + 1.0f / 6;
  series = series * rest + 0.5f;
  series = series * rest + 1.0f;
  series = series * rest + 1.0f;
  return series * F32(((I32(shifted) + 127) & 255) << 23);
}

}  // namespace es::ES_ISA
