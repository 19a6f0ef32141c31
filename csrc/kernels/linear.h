// A dense layer on each pixel of a span. One block of weights passes over all the pixels while it
// is in L1; their sums wait in a small buffer, and are finished together.
#pragma once

#include "kernels/conv_tile.h"
#include "kernels/gelu.h"

namespace es::ES_ISA {

// The sums of a group of blocks, as [block][pixel][16 channels].
struct LinearSums {
  uint8_t* data;
  int first_block, first_pixel, pixels;

  ES_INLINE uint8_t* at(int block, int pixel) const {
    return data + (block * pixels + pixel) * kWordRowBytes;
  }
};

template <class Dot, int Pixels, int Blocks>
__attribute__((noinline)) void linear_tiles(const LinearArgs& args, const LinearSums sums, int x,
                                            int count) {
  using Tile = ConvTile<Dot, Pixels, Blocks * kBlock>;
  const ptrdiff_t step = args.input_step, block_bytes = ptrdiff_t{args.words} * kWordRowBytes;
  const uint8_t* const first = args.weights + sums.first_block * block_bytes;
  const uint8_t* const ends[3] = {first + (args.run == 8 ? args.words & ~7 : 0) * kWordRowBytes,
                                  first + (args.run >= 4 ? args.words & ~3 : 0) * kWordRowBytes,
                                  first + block_bytes};
  const LinearBlock* const blocks = args.blocks + sums.first_block;
  for (; count > 0; --count, x += Pixels) {
    Tile tile;
    Tile::each([&](int p, int v) ES_INLINE_LAMBDA {
      tile.sums[p][v] = load<typename Dot::Sum>(blocks[v / kVectorsPerBlock].start +
                                                v % kVectorsPerBlock * kLanes);
    });
    const uint8_t *input = args.input + (sums.first_pixel + x) * step, *weights = first;
    const auto add_runs = [&](auto run, const uint8_t* end) ES_INLINE_LAMBDA {
      for (; weights != end; input += 4 * run, weights += run * kWordRowBytes)
        tile.template add_run<decltype(run)::value>(input, step, weights, block_bytes);
    };
    if constexpr (!Tile::kFloat && ByteDot::kLongestRun == 8)
      add_runs(std::integral_constant<int, 8>(), ends[0]);
    add_runs(std::integral_constant<int, 4>(), ends[1]);
    add_runs(std::integral_constant<int, 1>(), ends[2]);
    Tile::each([&](int p, int v) ES_INLINE_LAMBDA {
      store(sums.at(v / kVectorsPerBlock, x + p) + v % kVectorsPerBlock * sizeof(I32),
            tile.sums[p][v]);
    });
  }
}

// Whole tiles from pixel x, then a narrower one.
template <class Dot, int Pixels, int Blocks>
ES_INLINE void linear_cover(const LinearArgs& args, const LinearSums& sums, int x = 0) {
  const int count = (sums.pixels - x) / Pixels;
  if (count > 0) linear_tiles<Dot, Pixels, Blocks>(args, sums, x, count);
  if constexpr (Pixels > 1) linear_cover<Dot, Pixels - 1, Blocks>(args, sums, x + count * Pixels);
}

inline void finish_bytes(const LinearArgs& args, const OutputRow out, const LinearSums sums,
                         int index) {
  const int block = sums.first_block + index;
  const LinearBlock& constants = args.blocks[block];
  const ShortGelu activate(args.fraction_bits);
  constexpr int kParts = kShortLanes / kLanes;
  for (int lane = 0; lane < kBlock; lane += kShortLanes) {
    const I16 gain = load<I16>(constants.gain + lane), zero = load<I16>(constants.zero + lane);
    const I16 multiplier = load<I16>(constants.multiplier + lane);
    I32 shifts[kParts];
    for (int i = 0; i < kParts; ++i) shifts[i] = load<I32>(constants.shift + lane + i * kLanes);
    const uint8_t* from = sums.at(index, 0) + 4 * lane;
    uint8_t* to = out.data + ptrdiff_t{sums.first_pixel} * out.step + block * kBlock + lane;
    for (int x = 0; x < sums.pixels; ++x, from += kWordRowBytes, to += out.step) {
      I32 parts[kParts];
      for (int i = 0; i < kParts; ++i) parts[i] = load<I32>(from + i * sizeof(I32)) >> shifts[i];
      const I16 value = activate(mul_round(narrow(parts), gain));
      store_bytes(to, mul_round(value, multiplier) + zero, kByteFlip);
    }
  }
}

template <bool Integers>
void finish_floats(const LinearArgs args, const OutputRow out, const LinearSums sums, int index) {
  const int block = sums.first_block + index;
  const LinearBlock constants = args.blocks[block];
  for (ptrdiff_t x = sums.first_pixel; x < sums.first_pixel + sums.pixels; ++x) {
    const uint8_t* from = sums.at(index, int(x) - sums.first_pixel);
    ES_UNROLL
    for (int lane = 0; lane < kBlock; lane += kLanes) {
      const int byte = block * kWordRowBytes + 4 * lane;
      F32 value = load<F32>(from + 4 * lane);
      if constexpr (Integers) {
        value = __builtin_convertvector(I32(value), F32) * load<F32>(constants.scale + lane);
        if (args.pixel_scales) value *= args.pixel_scales[x];
      }
      value += load<F32>(constants.bias + lane);
      if (out.activation == Activation::Gelu) value = gelu(value);
      if (args.addend) value += load<F32>(args.addend + x * args.addend_step + byte);
      store(out.data + x * out.step + byte, value);
    }
  }
}

template <class Dot>
void linear_span(const LinearArgs& args, const OutputRow& out) {
  constexpr bool kFloat = std::is_same_v<typename Dot::Sum, F32>;
  constexpr int kPixels = kLanes != 8 ? Dot::kPixels : kFloat ? 6 : 4;
  // A lone pixel of floats needs eight sums to hide the multiplier's latency.
  constexpr int kBlocks = kLanes == 16 ? 2 : 1, kLoneBlocks = kLanes / 2;
  alignas(64) uint8_t buffer[kBlocks * kSpanPixels * kWordRowBytes];
  const int blocks = (out.channels + kBlock - 1) / kBlock;
  for (int x = 0; x < out.width; x += kSpanPixels) {
    LinearSums sums{buffer, 0, x, lesser(kSpanPixels, out.width - x)};
    for (int group; sums.first_block < blocks; sums.first_block += group) {
      const int left = blocks - sums.first_block;
      if (group = kLoneBlocks; kFloat && sums.pixels == 1 && left >= group)
        linear_tiles<FloatDot, 1, kLoneBlocks>(args, sums, 0, 1);
      else if (group = kBlocks; left >= group)
        linear_cover<Dot, kPixels, kBlocks>(args, sums);
      else
        group = 1, linear_cover<Dot, kPixels, 1>(args, sums);
      for (int index = 0; index < group; ++index)
        out.type == Type::Byte ? finish_bytes(args, out, sums, index)
                               : finish_floats<!kFloat>(args, out, sums, index);
    }
  }
}

inline void linear(const LinearArgs& args, const OutputRow& out) {
  args.integers ? linear_span<ByteDot>(args, out) : linear_span<FloatDot>(args, out);
}

}  // namespace es::ES_ISA
