// A weighted sum of one or two rows, channel by channel. It serves for addition, scaling,
// concatenation, nearest upsampling, a lone activation and a change of integer width.
#pragma once

#include "kernels/finish.h"

namespace es::ES_ISA {

struct Mix {
  template <class Math, int Pixels>
  static ES_INLINE void add_term(typename Math::Vector (&sums)[Pixels], const MixTerm& term,
                                 const uint8_t* const* pixels, unsigned channel) {
    using Vector = typename Math::Vector;
    const Vector gain = load<Vector>(term.gains + channel * Math::kElementBytes);
    if constexpr (Math::kElementBytes == 2) {
      if (term.type == Type::Byte) {
        ES_UNROLL
        for (int p = 0; p < Pixels; ++p)
          sums[p] =
              Math::add_product(sums[p], load_bytes(pixels[p] + channel, kByteFlip) << 7, gain);
        return;
      }
    }
    ES_UNROLL
    for (int p = 0; p < Pixels; ++p)
      sums[p] =
          Math::add_product(sums[p], load<Vector>(pixels[p] + channel * Math::kElementBytes), gain);
  }

  template <class Math, int Pixels>
  static __attribute__((noinline)) void tiles(const MixArgs& args, const OutputRow& row,
                                              ptrdiff_t x, int count) {
    const OutputRow out = row;
    // Terms are never wider than the output, so each moves by at most one pixel at a time.
    const uint8_t* next[2] = {};
    int remainders[2] = {};
    for (int t = 0; t < args.term_count; ++t) {
      const int64_t scaled = int64_t{args.terms[t].width} * x;
      next[t] = args.terms[t].row + scaled / out.width * args.terms[t].pixel_step;
      remainders[t] = int(scaled % out.width);
    }
    const uint8_t* pixels[2][Pixels] = {};
    const auto locate = [&](int t) ES_INLINE_LAMBDA {
      const int width = args.terms[t].width, step = args.terms[t].pixel_step;
      ES_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        pixels[t][p] = next[t];
        if (width != out.width && (remainders[t] += width) < out.width) continue;
        if (width != out.width) remainders[t] -= out.width;
        next[t] += step;
      }
    };
    const bool paired = args.term_count == 2;
    for (; count > 0; --count, x += Pixels) {
      locate(0);
      if (paired) locate(1);
      for (unsigned channel = 0; channel < unsigned(out.channels); channel += Math::kWidth) {
        typename Math::Vector sums[Pixels];
        ES_UNROLL
        for (auto& sum : sums) sum = bias_of<Math>(out, channel);
        add_term<Math>(sums, args.terms[0], pixels[0], channel);
        if (paired) add_term<Math>(sums, args.terms[1], pixels[1], channel);
        finish<Math>(sums, out, out.data + x * out.step, channel);
      }
    }
  }
};

inline void mix(const MixArgs& args, const OutputRow& out) { cover_row<Mix, 8>(args, out); }

}  // namespace es::ES_ISA
