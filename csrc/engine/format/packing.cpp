#include "engine/format/packing.h"

#include <algorithm>

namespace es {
namespace {

// The longer of the two runs that wastes the least on padding.
int fitting_run(int words) { return round_up(words, 3) < round_up(words, 4) ? 3 : 4; }

// What keeps 16-bit sums of a run from overflowing; see docs/bundles.md.
void check_short_sums(const char* weights, int values, int run) {
  for (int start = 0; start < values; start += 4 * run) {
    int halves[2][2] = {}, parities[2] = {};
    for (int i = start; i < std::min(start + 4 * run, values); ++i) {
      const int weight = int8_t(weights[i]);
      halves[i / 2 % 2][weight < 0] += std::abs(weight);
      parities[i % 2] += std::abs(weight);
    }
    expect(std::max({halves[0][0], halves[0][1], halves[1][0], halves[1][1]}) <= 128 &&
               std::max(parities[0], parities[1]) <= 255,
           "int8 weights");
  }
}

void swap_middle_quarters(int32_t* lanes) { std::swap_ranges(lanes + 4, lanes + 8, lanes + 8); }

// Reorders up to four words of one block. Sixteen bytes hold two pairs for each of four channels.
void order_by_pairs(uint8_t* rows, int words) {
  constexpr int kRowBytes = 4 * kBlock, kSwaps[4] = {0, 1, 3, 2};
  uint8_t plain[4 * kRowBytes];
  std::memcpy(plain, rows, size_t(words) * kRowBytes);
  for (int word = 0; word < words; ++word)
    for (int place = 0; place < 2 * kBlock; ++place) {
      const int slot = place % 8, channel = place / 8 * 4 + slot % 4;
      const int pair = words == 4 ? slot ^ kSwaps[word] : 2 * word + slot / 4;
      std::memcpy(rows + word * kRowBytes + 2 * place,
                  plain + pair / 2 * kRowBytes + 4 * channel + pair % 2 * 2, 2);
    }
}

// To [block][tap][word][16 channels], with each tap padded to `tap_words`, and integers in the
// kernels' WeightOrder. Quarters swap only in the first `swapping` blocks.
template <class Block>
Buffer interleave(const Kernels& kernels, const DenseShape& shape, int run,
                  std::string_view weights, int tap_words, Block* blocks,
                  int32_t (Block::*start)[kBlock], int swapping) {
  const size_t tap_bytes = size_t(shape.values) * (shape.integers ? 1 : 4);
  const int words = shape.taps * tap_words;
  Buffer packed = Buffer::zeroed(size_t(blocks_for(shape.channels)) * words * kBlock * 4);
  for (size_t channel = 0; channel < size_t(shape.channels); ++channel)
    for (size_t tap = 0; tap < size_t(shape.taps); ++tap) {
      const char* from = weights.data() + (channel * shape.taps + tap) * tap_bytes;
      int32_t* to = packed.as<int32_t>() + channel % kBlock +
                    (channel / kBlock * shape.taps + tap) * tap_words * kBlock;
      size_t byte = 0;
      for (; byte + 4 <= tap_bytes; byte += 4, to += kBlock) std::memcpy(to, from + byte, 4);
      if (byte < tap_bytes) std::memcpy(to, from + byte, tap_bytes - byte);
      if (!shape.integers) continue;
      check_short_sums(from, shape.values, run);
      int sum = 0;  // the start makes up for flipped bytes
      for (size_t i = 0; i < tap_bytes; ++i) sum += int8_t(from[i]);
      (blocks[channel / kBlock].*start)[channel % kBlock] += kernels.byte_flip * sum;
    }
  const WeightOrder order = shape.integers ? kernels.weight_order : WeightOrder::Plain;
  const int most = std::min(run, 4);
  int32_t* rows = packed.as<int32_t>();
  for (int block = 0; block < blocks_for(shape.channels); ++block, rows += words * kBlock)
    if (order == WeightOrder::ByPairs) {
      for (int word = 0, group; word < words; word += group) {
        group = word + most <= words ? most : 1;
        order_by_pairs(reinterpret_cast<uint8_t*>(rows + word * kBlock), group);
      }
    } else if (order == WeightOrder::MiddleQuartersSwapped && block < swapping) {
      for (int word = 0; word < words; ++word) swap_middle_quarters(rows + word * kBlock);
      for (int32_t* lanes : {blocks[block].*start, blocks[block].shift})
        swap_middle_quarters(lanes);
    }
  return packed;
}

}  // namespace

DenseWeights pack_dense(const Kernels& kernels, const DenseShape& shape, int run,
                        std::string_view weights, void* blocks) {
  const int words = words_for(shape.values, shape.integers ? Type::Byte : Type::Float);
  DenseWeights packed;
  packed.run = shape.integers && kernels.longest_run ? std::min(run, kernels.longest_run)
                                                     : fitting_run(words);
  // A float past the pixel's last block is another pixel's, or no number at all.
  if (!shape.integers && packed.run == 3 && words % 3 != 0) packed.run = 4;
  packed.runs = (words + packed.run - 1) / packed.run;
  const int over_half_full = blocks_for(shape.channels - kBlock / 2);
  packed.weights =
      interleave(kernels, shape, run, weights, packed.runs * packed.run,
                 static_cast<IntegerBlock*>(blocks), &IntegerBlock::wide_bias, over_half_full);
  return packed;
}

DenseWeights pack_linear(const Kernels& kernels, const DenseShape& shape, int run,
                         std::string_view weights, LinearBlock* blocks, Type output) {
  const int words = words_for(shape.values, shape.integers ? Type::Byte : Type::Float);
  // Only sums that are narrowed change places.
  const int swapping = output == Type::Byte ? blocks_for(shape.channels) : 0;
  return {interleave(kernels, shape, run, weights, words, blocks, &LinearBlock::start, swapping),
          shape.integers && kernels.longest_run ? std::min(run, kernels.longest_run) : 4};
}

Buffer pack_per_channel(int channels, int taps, int element_bytes, std::string_view weights) {
  Buffer packed = Buffer::zeroed(size_t(blocks_for(channels)) * taps * kBlock * element_bytes);
  for (size_t channel = 0; channel < size_t(channels); ++channel)
    for (size_t tap = 0; tap < size_t(taps); ++tap) {
      const size_t to = (channel / kBlock * taps + tap) * kBlock + channel % kBlock;
      std::memcpy(packed.data() + to * element_bytes,
                  weights.data() + (channel * taps + tap) * element_bytes, size_t(element_bytes));
    }
  return packed;
}

}  // namespace es
