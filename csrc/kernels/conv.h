// Dense convolution: covers a row with tiles.
#pragma once

#include "kernels/conv_tile.h"

namespace es::ES_ISA {

// Computes `count` tiles, side by side from pixel x. OneRunATap drops the innermost loop.
template <class Dot, int Run, int Pixels, int Channels, bool OneRunATap = false>
__attribute__((noinline)) void conv_tiles(const ConvArgs& args, const OutputRow& row, int block,
                                          int x, int count) {
  using Tile = ConvTile<Dot, Pixels, Channels>;
  const auto* constants = static_cast<const typename Tile::Constants*>(row.constants) + block;
  OutputRow out = row;
  out.constants = constants;
  const ptrdiff_t input_step = args.input_step;
  const ptrdiff_t tap_bytes = ptrdiff_t{OneRunATap ? 1 : args.runs} * Run * kWordRowBytes;
  const ptrdiff_t block_bytes = tap_bytes * args.tap_count;
  const uint8_t* const first_weights = args.weights + block * block_bytes;
  const uint8_t* const* const taps = args.taps;
  uint8_t* pixel = out.data + ptrdiff_t{x} * out.step + block * kBlock * element_size(out.type);
  for (ptrdiff_t offset = x * input_step; count > 0; --count, offset += Pixels * input_step) {
    Tile tile;
    tile.start(constants);
    const uint8_t* weights = first_weights;
    const uint8_t* const* tap = taps;
    do {
      const uint8_t* input = *tap++ + offset;
      const uint8_t* const tap_end = weights + tap_bytes;
      do {
        tile.template add_run<Run>(input, input_step, weights, block_bytes);
        input += 4 * Run;
        weights += Run * kWordRowBytes;
      } while (!OneRunATap && weights != tap_end);
    } while (weights != first_weights + block_bytes);
    tile.store_to(out, pixel);
    pixel += Pixels * out.step;
  }
}

template <class Dot, int Run, int Pixels, int Channels>
ES_INLINE void conv_tiles_of(int pixels, const ConvArgs& args, const OutputRow& out, int block,
                             int x, int count) {
  if (pixels == Pixels) return conv_tiles<Dot, Run, Pixels, Channels>(args, out, block, x, count);
  if constexpr (Pixels > 1)
    conv_tiles_of<Dot, Run, Pixels - 1, Channels>(pixels, args, out, block, x, count);
}

// Computes `groups` groups of Channels channels, from `first_block` on.
template <class Dot, int Run, int Pixels, int Channels>
void conv_groups(const ConvArgs& args, const OutputRow& out, int first_block, int groups) {
  // Tiles of nearly equal width leave no slow sliver at the end of a short row.
  const int tiles = (out.width + Pixels - 1) / Pixels;
  const int narrow_pixels = tiles * Pixels == out.width ? Pixels
                            : tiles >= Pixels           ? Pixels - 1
                                                        : out.width / tiles;
  const int wide_tiles = out.width - narrow_pixels * tiles;
  // Short spans stay in L1 while every group passes over them.
  const int span_tiles = groups == 1 ? tiles : 128 / Pixels;
  for (int tile = 0, x = 0; tile < tiles;) {
    const bool wide = tile < wide_tiles;
    const int pixels = narrow_pixels + wide;
    const int count = lesser(span_tiles, (wide ? wide_tiles : tiles) - tile);
    for (int block = first_block, group = 0; group < groups; ++group, block += Channels / kBlock)
      if (pixels == Pixels && args.runs == 1)
        conv_tiles<Dot, Run, Pixels, Channels, true>(args, out, block, x, count);
      else
        conv_tiles_of<Dot, Run, Pixels, Channels>(pixels, args, out, block, x, count);
    tile += count;
    x += count * pixels;
  }
}

template <class Dot, int Run>
void conv_row(const ConvArgs& args, const OutputRow& out) {
  // Short runs on plain NEON spend a pixel's registers on shuffle tables.
  constexpr bool kNeedsTables =
      kWeightOrder == WeightOrder::ByPairs && Run < 4 && std::is_same_v<Dot, ByteDot>;
  constexpr int kHalf = kBlock / 2, kPixels = Dot::kPixels - kNeedsTables;
  constexpr int kHalfTilePixels = kLanes == 4 ? kPixels + 2 : 2 * kPixels;
  constexpr bool kHalves = kLanes <= kHalf;
  const int blocks = (out.channels + (kHalves ? kHalf : kBlock) - 1) / kBlock;
  if constexpr (kLanes == kHalf && std::is_same_v<typename Dot::Sum, F32>) {
    // A lone vector of channels would wait on its loads, so it joins the block before it.
    if (blocks > 0 && blocks * kBlock < out.channels) {
      if (blocks > 1) conv_groups<Dot, Run, kPixels, kBlock>(args, out, 0, blocks - 1);
      return conv_groups<Dot, Run, 3, kBlock + kHalf>(args, out, blocks - 1, 1);
    }
  }
  int done = 0;
  if constexpr (Dot::kBlocks > 1) {
    // A tile of few pixels needs sums longer than one run, and weights that stay in L1.
    constexpr int kMostInL1 = 20 * 1024;
    const int runs = args.runs * args.tap_count, bytes = runs * Run * kWordRowBytes * Dot::kBlocks;
    const bool worth_it = Dot::kWidePixels == kPixels || (runs > 1 && bytes <= kMostInL1);
    if (const int groups = blocks / Dot::kBlocks; groups > 0 && worth_it) {
      conv_groups<Dot, Run, Dot::kWidePixels, Dot::kBlocks * kBlock>(args, out, 0, groups);
      done = groups * Dot::kBlocks;
    }
  }
  if (done < blocks) conv_groups<Dot, Run, kPixels, kBlock>(args, out, done, blocks - done);
  if constexpr (kHalves)
    if (blocks * kBlock < out.channels)
      conv_groups<Dot, Run, kHalfTilePixels, kHalf>(args, out, blocks, 1);
}

inline void conv(const ConvArgs& args, const OutputRow& out) {
  if (out.type == Type::Float)
    return args.run == 4 ? conv_row<FloatDot, 4>(args, out) : conv_row<FloatDot, 3>(args, out);
  if constexpr (ByteDot::kLongestRun == 8)
    if (args.run == 8) return conv_row<ByteDot, 8>(args, out);
  if constexpr (ByteDot::kLongestRun > 0) {
    if (args.run == 1) return conv_row<ByteDot, 1>(args, out);
    if (args.run == 2) return conv_row<ByteDot, 2>(args, out);
  }
  return args.run == 4 ? conv_row<ByteDot, 4>(args, out) : conv_row<ByteDot, 3>(args, out);
}

}  // namespace es::ES_ISA
