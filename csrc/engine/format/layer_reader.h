// Reads layers as compiler/emit/program.py writes them. Operators read their own fields with it.
#pragma once

#include "engine/layer.h"

namespace es {

constexpr int kMaxChannels = 4096;
constexpr float kLargestReal = 3.4e38f;

class LayerReader : public Reader {
 public:
  LayerReader(Reader bytes, const Layers& read, const Kernels& isa)
      : Reader(bytes), earlier(read), kernels(isa) {}

  // The layer that follows `earlier`, checked against them and with its weights packed.
  std::unique_ptr<Layer> next();

  // Adds an earlier layer to this one's inputs. Few operators can read layer 0, the image.
  const Layer& input(Layer&, int lowest = 1);
  // The start of most layers: an input, and how many channels they make.
  const Layer& input_and_channels(Layer&);
  Buffer reals(size_t count);  // padded with zeros to whole blocks
  // A FloatBlock or an IntegerBlock for each block.
  Buffer constants(Type, int channels);
  Buffer per_channel_weights(const Layer&, const Layer& input, int taps);

  // One field of each block. An empty array stands for zeros.
  template <class Block, class T>
  void field(const Buffer& blocks, int channels, T (Block::*member)[kBlock], T lowest, T highest) {
    const ArrayView<T> values{blob()};
    expect(values.bytes.empty() || values.bytes.size() == channels * sizeof(T), "constants");
    for (size_t channel = 0; channel < values.size(); ++channel) {
      expect(values[channel] >= lowest && values[channel] <= highest, "constant");
      (blocks.as<Block>()[channel / kBlock].*member)[channel % kBlock] = values[channel];
    }
  }

  const Layers& earlier;
  const Kernels& kernels;
  const Operator* op = nullptr;  // of the layer being read
};

}  // namespace es
