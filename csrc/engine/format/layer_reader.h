#pragma once

#include "engine/format/program.h"

namespace es {

constexpr int kMaxChannels = 4096;
constexpr float kLargestReal = 3.4e38f;

// Reads the layer that follows `earlier`, checks it against them, and packs its weights.
Layer read_layer(Reader&, const std::vector<Layer>& earlier, const Kernels&);

// Reads what follows the header of a layer that makes spans.
void read_span_layer(Reader&, Layer&, const std::vector<Layer>& earlier, const Kernels&);

// An empty array stands for zeros.
template <class Block, class T>
void read_field(Reader& reader, const Part& part, T (Block::*field)[kBlock], T lowest, T highest) {
  const ArrayView<T> values{reader.blob()};
  expect(values.bytes.empty() || values.bytes.size() == part.channels * sizeof(T), "constants");
  for (size_t channel = 0; channel < values.size(); ++channel) {
    expect(values[channel] >= lowest && values[channel] <= highest, "constant");
    (part.constants.as<Block>()[channel / kBlock].*field)[channel % kBlock] = values[channel];
  }
}

}  // namespace es
