// The arithmetic that follows a layer's sums: activation, scaling and the store.
#pragma once

#include "kernels/kernels.h"
#include "simd/simd.h"

namespace es::ES_ISA {

struct Floats {
  using Vector = F32;
  using Constants = FloatBlock;
  static constexpr int kWidth = kLanes, kElementBytes = 4;

  static ES_INLINE F32 add_product(F32 sum, F32 x, F32 w) { return sum + x * w; }
  static ES_INLINE F32 clamp(F32 x, F32 alpha) { return min(max(x, F32{}), alpha); }
  static ES_INLINE F32 leak(F32 x, F32 alpha) { return x > 0 ? x : x * alpha; }
};

struct Shorts {
  using Vector = I16;
  using Constants = IntegerBlock;
  static constexpr int kWidth = kShortLanes, kElementBytes = 2;

  static ES_INLINE I16 add_product(I16 sum, I16 x, I16 w) {
    return in_order(sum + mul_round(x, w));
  }
  static ES_INLINE I16 clamp(I16 x, I16 alpha) { return lesser(greater(x, I16{}), alpha); }
  static ES_INLINE I16 leak(I16 x, I16 alpha) { return greater(x, mul_round(x, alpha)); }
};

template <class Math>
ES_INLINE const typename Math::Constants& block_of(const OutputRow& out, unsigned channel) {
  return static_cast<const typename Math::Constants*>(out.constants)[channel / kBlock];
}

template <class Math>
ES_INLINE typename Math::Vector bias_of(const OutputRow& out, unsigned channel) {
  return load<typename Math::Vector>(block_of<Math>(out, channel).bias + channel % kBlock);
}

// Finishes one vector of channels for neighbouring pixels; `pixel` is the first one's address.
// Stores may alias anything, so callers pass a local copy of `out`, which stays in registers.
template <class Math, int Pixels>
ES_INLINE void finish(typename Math::Vector (&sums)[Pixels], const OutputRow& out, uint8_t* pixel,
                      unsigned channel) {
  using Vector = typename Math::Vector;
  const auto& block = block_of<Math>(out, channel);
  const int lane = channel % kBlock;
  const ptrdiff_t step = out.step;
  if (out.activation != Activation::None) {
    const Vector alpha = load<Vector>(block.alpha + lane);
    if (out.activation == Activation::Clamp) {
      ES_UNROLL
      for (Vector& sum : sums) sum = Math::clamp(sum, alpha);
    } else {
      ES_UNROLL
      for (Vector& sum : sums) sum = Math::leak(sum, alpha);
    }
  }
  if constexpr (Math::kElementBytes == 2) {
    if (out.type == Type::Byte) {
      if (out.activation == Activation::Leaky) {
        const I16 zero_offset = load<I16>(block.zero_offset + lane);
        ES_UNROLL
        for (I16& sum : sums) sum += zero_offset;
      }
      const I16 multiplier = load<I16>(block.multiplier + lane);
      ES_UNROLL
      for (int p = 0; p < Pixels; ++p)
        store_bytes(pixel + channel + p * step, mul_round(sums[p], multiplier), kByteFlip);
      return;
    }
  }
  ES_UNROLL
  for (int p = 0; p < Pixels; ++p) store(pixel + channel * Math::kElementBytes + p * step, sums[p]);
}

// Covers a row with Kernel::tiles<Math, Pixels>(args, out, x, count), widest tiles first.
template <class Kernel, class Math, int Pixels, class Args>
ES_INLINE void cover_row(const Args& args, const OutputRow& out, int x = 0) {
  const int count = (out.width - x) / Pixels;
  if (count > 0) Kernel::template tiles<Math, Pixels>(args, out, x, count);
  if constexpr (Pixels > 1) cover_row<Kernel, Math, Pixels / 2>(args, out, x + count * Pixels);
}

template <class Kernel, int Pixels, class Args>
void cover_row(const Args& args, const OutputRow& out) {
  out.type == Type::Float ? cover_row<Kernel, Floats, Pixels>(args, out)
                          : cover_row<Kernel, Shorts, Pixels>(args, out);
}

}  // namespace es::ES_ISA
