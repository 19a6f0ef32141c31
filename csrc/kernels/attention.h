// Cross-covariance attention. In each head, a channel's result is a mean of the values' channels,
// weighted by the softmax of the cosines between its query and their keys, taken over all pixels.
//
// A block of queries lies along the lanes, so the softmax needs no sum across a vector.
#pragma once

#include "kernels/conv_tile.h"
#include "kernels/exp.h"

namespace es::ES_ISA {

struct Strided {
  const uint8_t* data;
  ptrdiff_t step;
};

// Row r of the result is the sum over i of scalars(r, i) times block i.
template <int Rows>
void block_products(Strided scalars, ptrdiff_t row_step, Strided blocks, int length, int rows,
                    uint8_t* to, ptrdiff_t to_step) {
  for (; rows >= Rows; rows -= Rows, scalars.data += Rows * row_step, to += Rows * to_step) {
    F32 sums[Rows][kVectorsPerBlock] = {};
    const uint8_t *scalar = scalars.data, *block = blocks.data;
    for (int i = 0; i < length; ++i, scalar += scalars.step, block += blocks.step) {
      ES_UNROLL
      for (int n = 0; n < Rows * kVectorsPerBlock; ++n) {
        const int r = n / kVectorsPerBlock, v = n % kVectorsPerBlock;
        sums[r][v] += load<F32>(block + v * sizeof(F32)) * load<float>(scalar + r * row_step);
      }
    }
    ES_UNROLL
    for (int n = 0; n < Rows * kVectorsPerBlock; ++n) {
      const int r = n / kVectorsPerBlock, v = n % kVectorsPerBlock;
      store(to + r * to_step + v * sizeof(F32), in_order(sums[r][v]));
    }
  }
  if constexpr (Rows > 1) block_products<1>(scalars, row_step, blocks, length, rows, to, to_step);
}

// One over the length of each of a vector of channels.
inline F32 inverse_lengths(Strided channels, int pixels) {
  F32 squares[4] = {};
  for (int x = 0; x < pixels; x += 4) {
    ES_UNROLL
    for (int i = 0; i < 4; ++i) {
      const F32 value = x + i < pixels ? load<F32>(channels.data + (x + i) * channels.step) : F32{};
      squares[i] += value * value;
    }
  }
  const F32 sum = (squares[0] + squares[1]) + (squares[2] + squares[3]);
  return 1 / max(splat<F32>(1e-12f), root(sum));
}

inline void softmax_down(float (*weights)[kBlock], int lane, int count, F32 gain,
                         const float* row_gains) {
  F32 peak = splat<F32>(-3e38f), sum{};
  for (int j = 0; j < count; ++j) {
    const F32 logit = load<F32>(weights[j] + lane) * row_gains[j] * gain;
    peak = max(peak, logit);
    store(weights[j] + lane, logit);
  }
  for (int j = 0; j < count; ++j) {
    // The floor keeps the products that follow clear of denormal numbers.
    const F32 weight = exp(max(splat<F32>(-30.0f), load<F32>(weights[j] + lane) - peak));
    sum += weight;
    store(weights[j] + lane, weight);
  }
  const F32 share = 1 / sum;
  for (int j = 0; j < count; ++j) store(weights[j] + lane, load<F32>(weights[j] + lane) * share);
}

inline void attention(const AttentionArgs& args, const OutputRow& out) {
  constexpr int kRows = kLanes == 16 ? 8 : 4;
  const int width = out.channels / args.heads, pixels = out.width;
  const ptrdiff_t step = args.input_step;
  alignas(64) float weights[kWidestHead][kBlock], key_gains[kWidestHead];
  uint8_t* const weight_rows = reinterpret_cast<uint8_t*>(weights);
  for (int head = 0; head < args.heads; ++head) {
    const uint8_t* const queries = args.input + 4 * head * width;
    const uint8_t *const keys = queries + 4 * out.channels, *const values = keys + 4 * out.channels;
    for (int j = 0; j < width; j += kLanes)
      store(key_gains + j, inverse_lengths({keys + 4 * j, step}, pixels));
    for (int i = 0; i < width; i += kBlock) {
      block_products<kRows>({keys, step}, 4, {queries + 4 * i, step}, pixels, width, weight_rows,
                            kWordRowBytes);
      for (int lane = 0; lane < kBlock; lane += kLanes) {
        const F32 gains = inverse_lengths({queries + 4 * (i + lane), step}, pixels);
        softmax_down(weights, lane, width, gains * args.temperatures[head], key_gains);
      }
      block_products<kRows>({values, 4}, step, {weight_rows, kWordRowBytes}, width, pixels,
                            out.data + 4 * (head * width + i), out.step);
    }
  }
}

}  // namespace es::ES_ISA
