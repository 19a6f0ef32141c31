// Measures the core's peak: the inner arithmetic of each precision, on data that stays in L1.
#pragma once

#include "kernels/conv_tile.h"

namespace es::ES_ISA {

template <class Dot>
double burn_dense(int rounds, int products_per_word) {
  using Tile = ConvTile<Dot, Dot::kPixels, Dot::kBlocks * kBlock>;
  alignas(64) uint8_t zeros[Dot::kBlocks * 4 * kWordRowBytes] = {};
  Tile tile{};
  for (int round = 0; round < rounds; ++round) {
    asm volatile("" : : "r"(zeros) : "memory");
    tile.template add_run<4>(zeros, 16, zeros, 4 * kWordRowBytes);
  }
  const Tile result = tile;
  asm volatile("" : : "r"(&result) : "memory");
  return double(rounds) * Dot::kPixels * Dot::kBlocks * kBlock * 4 * products_per_word;
}

inline double burn_shorts(int rounds) {
  constexpr int kChains = 12;
  I16 values[kChains + 1] = {}, chains[kChains];
  asm volatile("" : : "r"(values) : "memory");
  ES_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = values[i];
  for (int round = 0; round < rounds; ++round) {
    ES_UNROLL
    for (auto& chain : chains) chain += mul_round(chain, values[kChains]);
  }
  ES_UNROLL
  for (int i = 0; i < kChains; ++i) values[i] = chains[i];
  asm volatile("" : : "r"(values) : "memory");
  return double(rounds) * kChains * kShortLanes;
}

inline double burn(Type input, int rounds) {
  if (input == Type::Short) return burn_shorts(rounds);
  return input == Type::Float ? burn_dense<FloatDot>(rounds, 1) : burn_dense<ByteDot>(rounds, 4);
}

}  // namespace es::ES_ISA
