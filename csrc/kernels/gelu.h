// GELU, as max(x, 0) less a dip that depends on |x| alone. Each is one long chain of dependent
// steps, so several vectors take every step together.
#pragma once

#include "simd/simd.h"

namespace es::ES_ISA {

template <int Count, class Step>
ES_INLINE void for_each(Step step) {
  ES_UNROLL
  for (int i = 0; i < Count; ++i) step(i);
}

// To about 1e-6, by formula 7.1.28 of Abramowitz and Stegun with its argument over the root of 2.
template <int Count>
ES_INLINE void gelu(F32 (&x)[Count]) {
  constexpr float kTerms[] = {5.38297500e-6f,
                              4.88906356e-5f,
                              3.80035750e-5f,
                              3.27762632e-3f,
                              2.11410062e-2f,
                              4.98673470e-2f,
                              1.0f};
  F32 size[Count], power[Count];
  for_each<Count>([&](int i) ES_INLINE_LAMBDA {
    size[i] = min(F32(I32(x[i]) & INT32_MAX), splat<F32>(8.0f));
    power[i] = splat<F32>(kTerms[0]);
  });
  for_each<6 * Count>([&](int n) ES_INLINE_LAMBDA {
    power[n % Count] = in_order(power[n % Count] * size[n % Count] + kTerms[1 + n / Count]);
  });
  for_each<4 * Count>([&](int n) ES_INLINE_LAMBDA {
    power[n % Count] = in_order(power[n % Count] * power[n % Count]);
  });
  for_each<Count>(
      [&](int i) ES_INLINE_LAMBDA { x[i] = max(F32{}, x[i]) - size[i] / (power[i] + power[i]); });
}

// On fixed-point values. The dip is a quartic that ends at 3.25, and is within 0.0021 of the truth.
class ShortGelu {
 public:
  explicit ShortGelu(int fraction_bits) : to_quarters_(13 - fraction_bits) {
    constexpr int kIn1024ths[5] = {3328, -5356, 11783, -8710, 2171};
    for (int i = 0; i < 5; ++i)
      terms_[i] = splat<I16>(int16_t((kIn1024ths[i] * (1 << fraction_bits) + 512) >> 10));
  }

  template <int Count>
  ES_INLINE void operator()(I16 (&x)[Count]) const {
    I16 size[Count], dip[Count] = {};
    for_each<Count>([&](int i) ES_INLINE_LAMBDA {
      size[i] = in_order(lesser(x[i] < 0 ? -x[i] : x[i], terms_[0]) << to_quarters_);
    });
    for_each<4 * Count>([&](int n) ES_INLINE_LAMBDA {
      dip[n % Count] = in_order(mul_round(dip[n % Count] + terms_[1 + n / Count], size[n % Count]));
    });
    for_each<Count>([&](int i) ES_INLINE_LAMBDA { x[i] = greater(x[i], I16{}) - dip[i]; });
  }

 private:
  int to_quarters_;
  I16 terms_[5];  // the end of the dip, then its coefficients from the highest down
};

}  // namespace es::ES_ISA
