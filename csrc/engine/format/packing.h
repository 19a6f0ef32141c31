// Lays a layer's weights out as one instruction set's kernels read them.
#pragma once

#include "engine/format/bundle.h"
#include "engine/runtime/buffer.h"
#include "kernels/kernels.h"

namespace es {

constexpr int blocks_for(int channels) { return (channels + kBlock - 1) / kBlock; }

constexpr int words_for(int values, Type type) { return (values * element_size(type) + 3) / 4; }

// Weights are [channel][tap][value], as floats or as signed bytes.
struct DenseShape {
  int channels, taps, values;
  bool integers;
};

struct DenseWeights {
  Buffer weights;
  int run = 0, runs = 0;
};

// `run` is how many words of int8 products the compiler made safe to sum in 16 bits. `blocks`
// holds the layer's constants; those of an int8 layer are adapted to the kernels.
DenseWeights pack_dense(const Kernels&, const DenseShape&, int run, std::string_view weights,
                        void* blocks);

// The same for a linear layer, which has one tap. Its `run` is 1, 4 or 8.
DenseWeights pack_linear(const Kernels&, const DenseShape&, int run, std::string_view weights,
                         LinearBlock* blocks, Type output);

// From [channel][tap] to [block][tap][16 channels].
Buffer pack_per_channel(int channels, int taps, int element_bytes, std::string_view weights);

}  // namespace es
