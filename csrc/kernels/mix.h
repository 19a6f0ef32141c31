// A weighted sum of one or two rows, channel by channel. It serves for addition, scaling,
// concatenation, nearest upsampling, a lone activation and a change of integer width.
#pragma once

#include "kernels/finish.h"

namespace es::ES_ISA {

// Where a tile's pixels lie in a term that is as wide as the output.
template <int Pixels>
struct SameWidth {
  const uint8_t* next;
  ptrdiff_t step;

  ES_INLINE SameWidth(const MixTerm& term, ptrdiff_t x, int)
      : next(term.row + x * term.pixel_step), step(term.pixel_step) {}
  ES_INLINE const uint8_t* at(int p) const { return next + p * step; }
  ES_INLINE void advance() { next += Pixels * step; }
};

// The same for any term. None is wider than the output, so it moves by at most a pixel at a time.
template <int Pixels>
struct Nearest {
  const uint8_t *next, *pixels[Pixels];
  int step, width, output_width, remainder;

  ES_INLINE Nearest(const MixTerm& term, ptrdiff_t x, int out_width)
      : step(term.pixel_step), width(term.width), output_width(out_width) {
    next = term.row + int64_t{width} * x / output_width * step;
    remainder = int(int64_t{width} * x % output_width);
    advance();
  }
  ES_INLINE const uint8_t* at(int p) const { return pixels[p]; }
  ES_INLINE void advance() {
    ES_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      pixels[p] = next;
      if ((remainder += width) < output_width) continue;
      remainder -= output_width;
      next += step;
    }
  }
};

template <template <int> class Places>
struct Mix {
  template <class Math, int Pixels>
  static ES_INLINE void add_term(typename Math::Vector (&sums)[Pixels], const MixTerm& term,
                                 const Places<Pixels>& places, unsigned channel) {
    using Vector = typename Math::Vector;
    const Vector gain = load<Vector>(term.gains + channel * Math::kElementBytes);
    if constexpr (Math::kElementBytes == 2) {
      if (term.type == Type::Byte) {
        ES_UNROLL
        for (int p = 0; p < Pixels; ++p)
          sums[p] =
              Math::add_product(sums[p], load_bytes(places.at(p) + channel, kByteFlip) << 7, gain);
        return;
      }
    }
    ES_UNROLL
    for (int p = 0; p < Pixels; ++p)
      sums[p] = Math::add_product(sums[p],
                                  load<Vector>(places.at(p) + channel * Math::kElementBytes), gain);
  }

  template <class Math, int Pixels>
  static __attribute__((noinline)) void tiles(const MixArgs& args, const OutputRow& row,
                                              ptrdiff_t x, int count) {
    const OutputRow out = row;
    const bool paired = args.term_count == 2;
    const MixTerm first = args.terms[0], second = args.terms[paired];
    Places<Pixels> of_first(first, x, out.width), of_second(second, x, out.width);
    for (; count > 0; --count, x += Pixels, of_first.advance(), of_second.advance())
      for (unsigned channel = 0; channel < unsigned(out.channels); channel += Math::kWidth) {
        typename Math::Vector sums[Pixels];
        ES_UNROLL
        for (auto& sum : sums) sum = bias_of<Math>(out, channel);
        add_term<Math>(sums, first, of_first, channel);
        if (paired) add_term<Math>(sums, second, of_second, channel);
        finish<Math>(sums, out, out.data + x * out.step, channel);
      }
  }
};

inline void mix(const MixArgs& args, const OutputRow& out) {
  if (args.terms[0].width == out.width && args.terms[args.term_count - 1].width == out.width)
    return cover_row<Mix<SameWidth>, 8>(args, out);
  cover_row<Mix<Nearest>, 4>(args, out);
}

}  // namespace es::ES_ISA
