#include "engine/packing.h"

#include <algorithm>

namespace es {
namespace {

// The longer of the two runs that wastes the least on padding.
int fitting_run(int words) { return round_up(words, 3) < round_up(words, 4) ? 3 : 4; }

// A 16-bit lane sums one half of each word of a run. With unsigned or signed bytes, it cannot
// overflow if its positive weights, and its negative ones, each add up to at most 128.
void check_short_sums(const char* weights, int values, int run) {
  for (int start = 0; start < values; start += 4 * run) {
    int sums[2][2] = {};
    for (int i = start; i < std::min(start + 4 * run, values); ++i) {
      const int weight = int8_t(weights[i]);
      sums[i / 2 % 2][weight < 0] += std::abs(weight);
    }
    expect(std::max({sums[0][0], sums[0][1], sums[1][0], sums[1][1]}) <= 128, "int8 weights");
  }
}

void swap_middle_quarters(int32_t* lanes) { std::swap_ranges(lanes + 4, lanes + 8, lanes + 8); }

}  // namespace

DenseWeights pack_dense(const Kernels& kernels, const DenseShape& shape, int run,
                        std::string_view weights, void* blocks) {
  const size_t tap_bytes = size_t(shape.values) * (shape.integers ? 1 : 4);
  const int words = int(tap_bytes + 3) / 4;
  DenseWeights packed;
  packed.run = shape.integers && kernels.short_partials ? run : fitting_run(words);
  // A float past the pixel's last block is another pixel's, or no number at all.
  if (!shape.integers && packed.run == 3 && words % 3 != 0) packed.run = 4;
  packed.runs = (words + packed.run - 1) / packed.run;

  const size_t tap_words = size_t(packed.runs) * packed.run;
  const size_t word_rows = size_t(blocks_for(shape.channels)) * shape.taps * tap_words;
  packed.weights = Buffer::zeroed(word_rows * kBlock * 4);
  int32_t* const lanes = packed.weights.as<int32_t>();
  auto* const constants = static_cast<IntegerBlock*>(blocks);
  for (size_t channel = 0; channel < size_t(shape.channels); ++channel)
    for (size_t tap = 0; tap < size_t(shape.taps); ++tap) {
      const char* from = weights.data() + (channel * shape.taps + tap) * tap_bytes;
      int32_t* to = lanes + (channel / kBlock * shape.taps + tap) * tap_words * kBlock;
      for (size_t byte = 0; byte < tap_bytes; byte += 4)
        std::memcpy(to + byte / 4 * kBlock + channel % kBlock, from + byte,
                    std::min<size_t>(4, tap_bytes - byte));
      if (!shape.integers) continue;
      check_short_sums(from, shape.values, run);
      for (size_t i = 0; i < tap_bytes; ++i)
        constants[channel / kBlock].wide_bias[channel % kBlock] +=
            kernels.byte_flip * int8_t(from[i]);
    }

  if (shape.integers && kernels.splits_blocks) {
    const size_t swapped = size_t(blocks_for(shape.channels - kBlock / 2));
    for (size_t row = 0; row < swapped * shape.taps * tap_words; ++row)
      swap_middle_quarters(lanes + row * kBlock);
    for (size_t block = 0; block < swapped; ++block) {
      swap_middle_quarters(constants[block].wide_bias);
      swap_middle_quarters(constants[block].shift);
    }
  }
  return packed;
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
