// One tile of a dense convolution: a few pixels by a few vectors of channels, held in registers.
// A word is one float or four bytes, so both precisions share every loop.
#pragma once

#include <type_traits>

#include "kernels/finish.h"

namespace es::ES_ISA {

constexpr int kVectorsPerBlock = kBlock / kLanes;
constexpr int kWordRowBytes = 4 * kBlock;

template <class Dot, int Pixels, int Channels>
struct ConvTile {
  static constexpr bool kFloat = std::is_same_v<typename Dot::Sum, F32>;
  static constexpr int kVectors = Channels / kLanes;
  using Sum = typename Dot::Sum;
  using Math = std::conditional_t<kFloat, Floats, Shorts>;
  using Constants = typename Math::Constants;

  Sum sums[Pixels][kVectors];

  template <class Visit>
  static ES_INLINE void each(Visit visit) {
    ES_UNROLL
    for (int i = 0; i < Pixels * kVectors; ++i) visit(i / kVectors, i % kVectors);
  }

  ES_INLINE void start(const Constants* blocks) {
    ES_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Constants& block = blocks[v / kVectorsPerBlock];
      const int lane = v % kVectorsPerBlock * kLanes;
      Sum bias;
      if constexpr (kFloat)
        bias = load<Sum>(block.bias + lane);
      else
        bias = load<Sum>(block.wide_bias + lane);
      ES_UNROLL
      for (int p = 0; p < Pixels; ++p) sums[p][v] = bias;
    }
  }

  template <int Run>
  ES_INLINE void add_run(const uint8_t* input, ptrdiff_t input_step, const uint8_t* weights,
                         ptrdiff_t block_bytes) {
    // An in-order core waits out the float multiplier's long latency before each batch of loads.
    constexpr int kAtOnce = kFloat && kRunsInOrder ? 2 : 1;
    Sum loaded[kAtOnce * kVectors];
    typename Dot::Source sources[Pixels], operands[Pixels];
    typename Dot::Partial partials[Pixels][kVectors];
    each([&](int p, int v) ES_INLINE_LAMBDA { partials[p][v] = Dot::begin(sums[p][v]); });
    ES_UNROLL
    for (int word = 0; word < Run; ++word) {
      ES_UNROLL
      for (int p = 0; p < Pixels; ++p)
        if (word % 4 == 0) sources[p] = Dot::source(input + p * input_step + 4 * word);
      ES_UNROLL
      for (int p = 0; p < Pixels; ++p) operands[p] = Dot::template operand<Run>(sources[p], word);
      ES_UNROLL
      for (int i = 0; i < kAtOnce * kVectors; ++i)
        if (const int next = word + i / kVectors, v = i % kVectors;
            word % kAtOnce == 0 && next < Run)
          loaded[i] = load<Sum>(weights + v / kVectorsPerBlock * block_bytes +
                                next * kWordRowBytes + v % kVectorsPerBlock * sizeof(Sum));
      const Sum* w = loaded + word % kAtOnce * kVectors;
      each([&](int p, int v) ES_INLINE_LAMBDA {
        partials[p][v] = Dot::step(partials[p][v], operands[p], word, w[v]);
      });
      if constexpr (!kFloat && kWeightOrder == WeightOrder::ByPairs)
        each([&](int p, int v) ES_INLINE_LAMBDA {
          partials[p][v] = Dot::second_step(partials[p][v], operands[p], w[v]);
        });
    }
    each([&](int p, int v) ES_INLINE_LAMBDA { sums[p][v] = Dot::end(sums[p][v], partials[p][v]); });
  }

  ES_INLINE typename Math::Vector result(int pixel, int channel, const Constants& block) const {
    if constexpr (kFloat) {
      return sums[pixel][channel / kLanes];
    } else {
      constexpr int kParts = (Channels < kShortLanes ? Channels : kShortLanes) / kLanes;
      I32 shifted[kParts];
      ES_UNROLL
      for (int v = 0; v < kParts; ++v)
        shifted[v] = sums[pixel][channel / kLanes + v] >>
                     load<I32>(block.shift + channel % kBlock + v * kLanes);
      return narrow(shifted);
    }
  }

  ES_INLINE void store_to(const OutputRow& out, uint8_t* pixel) const {
    ES_UNROLL
    for (int channel = 0; channel < Channels; channel += Math::kWidth) {
      typename Math::Vector values[Pixels];
      ES_UNROLL
      for (int p = 0; p < Pixels; ++p) values[p] = result(p, channel, block_of<Math>(out, channel));
      finish<Math>(values, out, pixel, channel);
    }
  }
};

}  // namespace es::ES_ISA
