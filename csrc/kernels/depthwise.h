// Depthwise convolution, on floats or on 16-bit integers with rounding multiplies.
#pragma once

#include "kernels/finish.h"

namespace es::ES_ISA {

template <class Vector>
ES_INLINE Vector load_and_advance(const uint8_t*& from, ptrdiff_t step) {
  const Vector value = load<Vector>(from);
  from += step;
  asm("" : "+r"(from));  // one running pointer, not a register for each offset
  return value;
}

template <int Bytes>
ES_INLINE void prefetch(const uint8_t* from) {
  ES_UNROLL
  for (int i = 0; i < Bytes; i += 64) __builtin_prefetch(from + i);
}

// Integers take a multiply and an add. All the multiplies go first, so that no add waits.
template <class Math, class Vector, int Pixels>
ES_INLINE void add_products(Vector (&sums)[Pixels], const Vector* x, Vector w) {
  Vector products[Pixels];
  ES_UNROLL
  for (int p = 0; p < Pixels; ++p)
    products[p] = Math::add_product(Math::kElementBytes == 4 ? sums[p] : Vector{}, x[p], w);
  ES_UNROLL
  for (int p = 0; p < Pixels; ++p)
    sums[p] = Math::kElementBytes == 4 ? products[p] : sums[p] + products[p];
}

// With Columns and Stride known, a kernel row's weights stay in registers and each input is loaded
// once for all the outputs that need it. Columns = 0 takes any window.
template <int Columns, int Stride>
struct Depthwise {
  template <class Math, int Pixels>
  static ES_INLINE void add_row(typename Math::Vector (&sums)[Pixels], const DepthwiseArgs& args,
                                const uint8_t* input, const uint8_t* weights) {
    using Vector = typename Math::Vector;
    constexpr int kTapBytes = kBlock * Math::kElementBytes;
    const ptrdiff_t step = args.pixel_step;
    if constexpr (Columns > 0 && kRunsInOrder) {
      // Each phase is the inputs that columns `phase`, `phase + Stride`, ... share.
      ES_UNROLL
      for (int phase = 0; phase < Stride; ++phase) {
        Vector x[Pixels + Columns], w[Columns];
        const uint8_t* next = input + phase * step;
        ES_UNROLL
        for (int column = phase; column < Columns; column += Stride)
          w[column] = load<Vector>(weights + column * kTapBytes);
        ES_UNROLL
        for (int i = 0; i < Pixels + (Columns - 1 - phase) / Stride; ++i)
          x[i] = load_and_advance<Vector>(next, Stride * step);
        ES_UNROLL
        for (int column = phase; column < Columns; column += Stride)
          add_products<Math>(sums, x + column / Stride, w[column]);
      }
    } else if constexpr (Columns > 0) {
      Vector w[Columns];
      ES_UNROLL
      for (int column = 0; column < Columns; ++column)
        w[column] = load<Vector>(weights + column * kTapBytes);
      ES_UNROLL
      for (int i = 0; i < (Pixels - 1) * Stride + Columns; ++i) {
        const Vector x = load_and_advance<Vector>(input, step);
        ES_UNROLL
        for (int p = 0; p < Pixels; ++p)
          if (const int column = i - p * Stride; column >= 0 && column < Columns)
            sums[p] = Math::add_product(sums[p], x, w[column]);
      }
    } else {
      for (int column = 0; column < args.kernel_width; ++column, input += step * args.dilation) {
        const Vector w = load<Vector>(weights + column * kTapBytes);
        ES_UNROLL
        for (int p = 0; p < Pixels; ++p)
          sums[p] = Math::add_product(sums[p], load<Vector>(input + p * step * args.stride), w);
      }
    }
  }

  template <class Math, int Pixels>
  static __attribute__((noinline)) void tiles(const DepthwiseArgs& given, const OutputRow& row,
                                              ptrdiff_t x, int count) {
    const DepthwiseArgs args = given;
    const OutputRow out = row;
    const size_t row_bytes =
        size_t(Columns ? Columns : args.kernel_width) * kBlock * Math::kElementBytes;
    const size_t block_bytes = row_bytes * size_t(args.kernel_height);
    // Hardware prefetchers lose track of wide float pixels, so each vector of channels fetches its
    // share of the next tile.
    const bool fetches_ahead = Math::kElementBytes == 4 && !kRunsInOrder && out.channels > kBlock;
    for (; count > 0; --count, x += Pixels) {
      const ptrdiff_t window = x * args.stride * args.pixel_step;
      uint8_t* const pixel = out.data + x * out.step;
      for (unsigned channel = 0; channel < unsigned(out.channels); channel += Math::kWidth) {
        const uint8_t* weights =
            args.weights + channel / kBlock * block_bytes + channel % kBlock * Math::kElementBytes;
        const ptrdiff_t ahead = ptrdiff_t(channel) * Pixels * Math::kElementBytes;
        typename Math::Vector sums[Pixels];
        ES_UNROLL
        for (auto& sum : sums) sum = bias_of<Math>(out, channel);
        const uint8_t* const* input = args.rows;
        do {
          if (fetches_ahead)
            prefetch<Stride * sizeof sums>(*input + window + Stride * ahead +
                                           Pixels * Stride * args.pixel_step);
          add_row<Math>(sums, args, *input + window + channel * Math::kElementBytes, weights);
          weights += row_bytes;
        } while (++input != args.rows + args.kernel_height);
        if (fetches_ahead) prefetch<sizeof sums>(pixel + ahead + Pixels * out.step);
        finish<Math>(sums, out, pixel, channel);
      }
    }
  }
};

inline void depthwise(const DepthwiseArgs& args, const OutputRow& out) {
  const int columns = args.dilation == 1 ? args.kernel_width : 0;
  if (columns == 3 && args.stride == 1) return cover_row<Depthwise<3, 1>, 8>(args, out);
  if (columns == 3 && args.stride == 2) return cover_row<Depthwise<3, 2>, 8>(args, out);
  cover_row<Depthwise<0, 0>, 8>(args, out);
}

}  // namespace es::ES_ISA
