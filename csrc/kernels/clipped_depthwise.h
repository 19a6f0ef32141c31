// Depthwise convolution of floats, for large windows on small maps: taps that fall outside the map
// are skipped. That is four fifths of a 9x9 window on a 4x4 map.
#pragma once

#include "kernels/depthwise.h"

namespace es::ES_ISA {

template <int Size, int Pixels>
void clipped_tiles(const ClippedArgs& given, const OutputRow& row) {
  const ClippedArgs args = given;
  const OutputRow out = row;
  constexpr int kReach = Size / 2, kTapBytes = 4 * kBlock;
  const ptrdiff_t step = args.map.step;
  for (int channel = 0; channel < out.channels; channel += kLanes) {
    const uint8_t* const kernel =
        args.weights + channel / kBlock * Size * Size * kTapBytes + channel % kBlock * 4;
    for (int y = args.first_row; y < args.first_row + args.rows; ++y)
      for (int x = 0; x < out.width; x += Pixels) {
        F32 sums[Pixels];
        // Without in_order, GCC for ARM takes the sums for pairs of integers, and spills them.
        const F32 bias = in_order(load<F32>(args.bias + channel));
        ES_UNROLL
        for (F32& sum : sums) sum = bias;
        const int top = greater(y - kReach, 0), end = lesser(y + kReach + 1, args.map.height);
        const uint8_t* weights = kernel + (top - y + kReach) * Size * kTapBytes;
        const uint8_t* input = args.map.data + top * args.map.pitch + x * step + 4 * channel;
        for (int i = top; i < end; ++i, weights += Size * kTapBytes, input += args.map.pitch) {
          F32 w[Size];
          ES_UNROLL
          for (int column = 0; column < Size; ++column)
            w[column] = load<F32>(weights + column * kTapBytes);
          const auto add_inputs = [&](int first, int count) ES_INLINE_LAMBDA {
            const uint8_t* next = input + first * step;
            ES_UNROLL
            for (int at = first; at < first + count; ++at) {
              const F32 value = load_and_advance<F32>(next, step);
              ES_UNROLL
              for (int p = 0; p < Pixels; ++p)
                if (const int column = at - p + kReach; column >= 0 && column < Size)
                  sums[p] += value * w[column];
            }
          };
          if (x > 0) add_inputs(-kReach, kReach);
          add_inputs(0, Pixels);
          if (x + Pixels < out.width) add_inputs(Pixels, kReach);
        }
        uint8_t* to = out.data + (y - args.first_row) * args.output_pitch + 4 * channel;
        ES_UNROLL
        for (int p = 0; p < Pixels; ++p) store(to + ptrdiff_t{x + p} * out.step, in_order(sums[p]));
      }
  }
}

template <int Size = kLargestClippedWindow>
void clipped_depthwise(const ClippedArgs& args, const OutputRow& out) {
  if constexpr (Size > 3)
    if (args.size < Size) return clipped_depthwise<Size - 2>(args, out);
  if constexpr (Size < 9)  // nine weights and eight sums are more than AVX2's registers
    if (out.width % 8 == 0) return clipped_tiles<Size, 8>(args, out);
  clipped_tiles<Size, 4>(args, out);
}

}  // namespace es::ES_ISA
