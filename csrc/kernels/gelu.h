// GELU, as max(x, 0) less a dip that depends on |x| alone.
#pragma once

#include "simd/simd.h"

namespace es::ES_ISA {

// To about 1e-6, by formula 7.1.28 of Abramowitz and Stegun with its argument over the root of 2.
ES_INLINE F32 gelu(F32 x) {
  const F32 size = min(max(x, -x), splat<F32>(8.0f));
  F32 power = size * 5.38297500e-6f + 4.88906356e-5f;
  power = power * size + 3.80035750e-5f;
  power = power * size + 3.27762632e-3f;
  power = power * size + 2.11410062e-2f;
  power = power * size + 4.98673470e-2f;
  power = power * size + 1.0f;
  ES_UNROLL
  for (int i = 0; i < 4; ++i) power *= power;
  return max(F32{}, x) - size / (power + power);
}

// On fixed-point values. The dip is a quartic that ends at 3.25, and is within 0.0021 of the truth.
class ShortGelu {
 public:
  explicit ShortGelu(int fraction_bits) : to_quarters_(13 - fraction_bits) {
    constexpr int kIn1024ths[5] = {3328, 2171, -8710, 11783, -5356};
    for (int i = 0; i < 5; ++i)
      terms_[i] = splat<I16>(int16_t((kIn1024ths[i] * (1 << fraction_bits) + 512) >> 10));
  }

  ES_INLINE I16 operator()(I16 x) const {
    const I16 t = lesser(x < 0 ? -x : x, terms_[0]) << to_quarters_;
    I16 dip = mul_round(terms_[4], t);
    ES_UNROLL
    for (int i = 3; i > 0; --i) dip = mul_round(dip + terms_[i], t);
    return greater(x, I16{}) - dip;
  }

 private:
  int to_quarters_;
  I16 terms_[5];  // the end of the dip, then its coefficients
};

}  // namespace es::ES_ISA
