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

template <class Dot, int Pixels, int Channels>
__attribute__((noinline)) void linear_tiles(const LinearArgs& args, const LinearSums sums, int x,
                                            int count) {
  using Tile = ConvTile<Dot, Pixels, Channels>;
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
template <class Dot, int Pixels, int Channels>
ES_INLINE void linear_cover(const LinearArgs& args, const LinearSums& sums, int x) {
  const int count = (sums.pixels - x) / Pixels;
  if (count > 0) linear_tiles<Dot, Pixels, Channels>(args, sums, x, count);
  if constexpr (Pixels > 1) linear_cover<Dot, Pixels - 1, Channels>(args, sums, x + count * Pixels);
}

// These finish one block, `Pixels` at a time from pixel x, and then the rest one by one.
template <int Pixels>
void finish_bytes(const LinearArgs& args, const OutputRow out, const LinearSums sums, int index,
                  int x) {
  const int block = sums.first_block + index, end = x + (sums.pixels - x) / Pixels * Pixels;
  const LinearBlock& constants = args.blocks[block];
  const ShortGelu activate(args.fraction_bits);
  constexpr int kParts = kShortLanes / kLanes;
  for (int lane = 0; lane < kBlock; lane += kShortLanes) {
    const uint8_t* from = sums.at(index, x) + 4 * lane;
    uint8_t* to = out.data + ptrdiff_t{sums.first_pixel + x} * out.step + block * kBlock + lane;
    for (int done = x; done < end; done += Pixels, from += Pixels * kWordRowBytes) {
      I16 values[Pixels];
      for_each<Pixels>([&](int p) ES_INLINE_LAMBDA {
        I32 parts[kParts];
        for (int i = 0; i < kParts; ++i)
          parts[i] = load<I32>(from + p * kWordRowBytes + i * sizeof(I32)) >>
                     load<I32>(constants.shift + lane + i * kLanes);
        values[p] = mul_round(narrow(parts), load<I16>(constants.gain + lane));
      });
      activate(values);
      const I16 multiplier = load<I16>(constants.multiplier + lane);
      const I16 zero = load<I16>(constants.zero + lane);
      for_each<Pixels>([&](int p) ES_INLINE_LAMBDA {
        store_bytes(to, mul_round(values[p], multiplier) + zero, kByteFlip);
        to += out.step;
      });
    }
  }
  if constexpr (Pixels > 1)
    if (end < sums.pixels) finish_bytes<1>(args, out, sums, index, end);
}

template <bool Integers, int Pixels>
void finish_floats(const LinearArgs args, const OutputRow out, const LinearSums sums, int index,
                   int x) {
  constexpr int kCount = Pixels * kVectorsPerBlock;
  const int block = sums.first_block + index, peak = (4 * args.words + kBlock - 1) & -kBlock;
  const LinearBlock& constants = args.blocks[block];
  for (; x + Pixels <= sums.pixels; x += Pixels) {
    F32 values[kCount];
    const auto each = [&](auto visit) ES_INLINE_LAMBDA {
      for_each<kCount>([&](int n) ES_INLINE_LAMBDA {
        visit(values[n], ptrdiff_t{sums.first_pixel + x} + n / kVectorsPerBlock,
              n % kVectorsPerBlock * kLanes);
      });
    };
    for_each<kCount>([&](int n) ES_INLINE_LAMBDA {
      values[n] = load<F32>(sums.at(index, x) + n * sizeof(F32));
    });
    each([&](F32& value, ptrdiff_t pixel, int lane) ES_INLINE_LAMBDA {
      if constexpr (Integers) {
        value = __builtin_convertvector(I32(value), F32) * load<F32>(constants.scale + lane);
        if (args.has_peaks) value *= load<float>(args.input + pixel * args.input_step + peak);
      }
      value += load<F32>(constants.bias + lane);
    });
    if (out.activation == Activation::Gelu) gelu(values);
    if (args.addend)
      each([&](F32& value, ptrdiff_t pixel, int lane) ES_INLINE_LAMBDA {
        value +=
            load<F32>(args.addend + pixel * args.addend_step + block * kWordRowBytes + 4 * lane);
      });
    each([&](F32& value, ptrdiff_t pixel, int lane) ES_INLINE_LAMBDA {
      uint8_t* const to = out.data + pixel * out.step + block * kWordRowBytes + 4 * lane;
      // Hardware prefetchers lose track of so many rows, each moving a line at a time.
      if (lane == 0) __builtin_prefetch(to + kWordRowBytes);
      store(to, value);
    });
  }
  if constexpr (Pixels > 1)
    if (x < sums.pixels) finish_floats<Integers, 1>(args, out, sums, index, x);
}

// Sums the next group of blocks, and returns how many it has.
template <class Dot>
int linear_group(const LinearArgs& args, const OutputRow& out, const LinearSums& sums) {
  constexpr bool kFloat = std::is_same_v<typename Dot::Sum, F32>;
  // On AVX2 a fourth pixel of bytes is worth keeping some sums in memory.
  constexpr int kPixels = kLanes == 8 && !kFloat ? 4 : Dot::kPixels;
  const int left = out.channels - sums.first_block * kBlock;
  // A lone pixel needs many sums to hide the multiplier's latency.
  constexpr int kLoneChannels = (kFloat ? 8 : 4) * kLanes;
  if (sums.pixels == 1 && left > kLoneChannels - kBlock)
    return linear_tiles<Dot, 1, kLoneChannels>(args, sums, 0, 1), kLoneChannels / kBlock;
  int x = 0;
  if constexpr (kLanes == kBlock) {
    if (left > kBlock) return linear_cover<Dot, kPixels, 2 * kBlock>(args, sums, 0), 2;
  } else if (left <= kBlock / 2 && out.type == Type::Float) {
    constexpr int kHalfPixels = kLanes == 8 ? 8 : kPixels + 1;
    linear_tiles<Dot, kHalfPixels, kBlock / 2>(args, sums, 0, sums.pixels / kHalfPixels);
    x = sums.pixels / kHalfPixels * kHalfPixels;
  }
  return linear_cover<Dot, kPixels, kBlock>(args, sums, x), 1;
}

inline void linear(const LinearArgs& args, const OutputRow& out) {
  constexpr int kFloatPixels = 4 / kVectorsPerBlock;
  alignas(64) uint8_t buffer[(kLanes == kBlock ? 2 : 1) * kSpanPixels * kWordRowBytes];
  for (int x = 0; x < out.width; x += kSpanPixels) {
    LinearSums sums{buffer, 0, x, lesser(kSpanPixels, out.width - x)};
    for (int group; sums.first_block * kBlock < out.channels; sums.first_block += group) {
      group = args.integers ? linear_group<ByteDot>(args, out, sums)
                            : linear_group<LongFloatDot>(args, out, sums);
      for (int index = 0; index < group; ++index)
        if (out.type == Type::Byte)
          finish_bytes<4>(args, out, sums, index, 0);
        else if (args.integers)
          finish_floats<true, kFloatPixels>(args, out, sums, index, 0);
        else
          finish_floats<false, kFloatPixels>(args, out, sums, index, 0);
    }
  }
}

}  // namespace es::ES_ISA
