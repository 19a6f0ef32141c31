#include "engine/format/layer_reader.h"

namespace es {

// The operator table. CMake lists the files in ops/, each of which defines the row of its name.
namespace ops {
extern const Operator ES_OPERATORS;
const Operator kTable[] = {ES_OPERATORS};
}  // namespace ops

Layer::Layer(LayerReader& reader)
    : op(*reader.op),
      kernels(reader.kernels),
      type(reader.choice(Type::Float, "type")),
      activation(reader.choice(Activation::Gelu, "activation")),
      streamed(reader.flag()),
      deferred(reader.flag()),
      factor_type(type == Type::Float ? type : Type::Short) {
  const Trait needed = activation == Activation::Gelu ? kHasGelu : kRectifies;
  expect(activation == Activation::None || has(needed), "activation");
  expect(!(has(kMakesWholeMap) && (streamed || deferred)), "chain");
}

std::unique_ptr<Layer> LayerReader::next() {
  const int id = scalar<int32_t>();
  op = std::find_if(ops::kTable, std::end(ops::kTable), [id](auto& row) { return row.id == id; });
  expect(op != std::end(ops::kTable), "operator");
  std::unique_ptr<Layer> layer = op->read(*this);
  layer->blank.assign(size_t(layer->pixel_bytes), 0);
  if (layer->type == Type::Byte) {
    const auto zeros = array<uint8_t>(size_t(layer->channels), "zero points");
    for (size_t i = 0; i < zeros.size(); ++i) layer->blank[i] = zeros[i] ^ kernels.byte_flip;
  }
  return layer;
}

const Layer& LayerReader::input(Layer& layer, int lowest) {
  layer.inputs.push_back(integer(lowest, int(earlier.size()) - 1, "input"));
  return *earlier[size_t(layer.inputs.back())];
}

const Layer& LayerReader::input_and_channels(Layer& layer) {
  const Layer& source = input(layer);
  layer.channels = integer(1, kMaxChannels, "channel count");
  layer.pixel_bytes = round_up(layer.channels, kBlock) * element_size(layer.type);
  return source;
}

Buffer LayerReader::reals(size_t count) {
  const auto values = array<float>(count, "weights");
  Buffer padded = Buffer::zeroed(round_up<size_t>(count, kBlock) * sizeof(float));
  std::memcpy(padded.data(), values.bytes.data(), values.bytes.size());
  return padded;
}

Buffer LayerReader::constants(Type type, int channels) {
  const size_t block_bytes = type == Type::Float ? sizeof(FloatBlock) : sizeof(IntegerBlock);
  Buffer blocks = Buffer::zeroed(size_t(blocks_for(channels)) * block_bytes);
  if (type == Type::Float) {
    for (auto member : {&FloatBlock::bias, &FloatBlock::alpha})
      field(blocks, channels, member, -kLargestReal, kLargestReal);
    return blocks;
  }
  field(blocks, channels, &IntegerBlock::wide_bias, -(1 << 30), 1 << 30);
  field(blocks, channels, &IntegerBlock::shift, 0, 31);
  for (auto member : {&IntegerBlock::bias, &IntegerBlock::alpha, &IntegerBlock::zero_offset,
                      &IntegerBlock::multiplier})
    field(blocks, channels, member, int16_t{-32767}, int16_t{32767});
  return blocks;
}

Buffer LayerReader::per_channel_weights(const Layer& layer, const Layer& source, int taps) {
  const bool integers = layer.type != Type::Float;
  expect(integers == (source.type != Type::Float), "input type");
  const int bytes = integers ? 2 : 4;
  const auto weights = array<char>(size_t(source.channels) * taps * bytes, "weights");
  // Instruction sets disagree on the rounded product of -32768 with itself.
  const ArrayView<int16_t> shorts{integers ? weights.bytes : std::string_view()};
  for (size_t i = 0; i < shorts.size(); ++i) expect(shorts[i] != -32768, "weight");
  return pack_per_channel(source.channels, taps, bytes, weights.bytes);
}

}  // namespace es
