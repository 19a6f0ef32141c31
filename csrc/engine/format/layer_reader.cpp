#include "engine/format/layer_reader.h"

#include <algorithm>

namespace es {
namespace {

Window read_window(Reader& reader) {
  Window window;
  window.size = reader.integer(1, kMaxWindow, "kernel size");
  window.stride = reader.integer(1, kMaxWindow, "stride");
  window.dilation = reader.integer(1, kMaxWindow, "dilation");
  window.before = reader.integer(0, window.extent() - 1, "padding");
  window.after = reader.integer(0, window.extent() - 1, "padding");
  return window;
}

void read_constants(Reader& reader, Type type, Part& part) {
  const size_t blocks = size_t(blocks_for(part.channels));
  if (type == Type::Float) {
    part.constants = Buffer::zeroed(blocks * sizeof(FloatBlock));
    read_field(reader, part, &FloatBlock::bias, -kLargestReal, kLargestReal);
    read_field(reader, part, &FloatBlock::knee, -kLargestReal, kLargestReal);
    return;
  }
  part.constants = Buffer::zeroed(blocks * sizeof(IntegerBlock));
  read_field(reader, part, &IntegerBlock::wide_bias, -(1 << 30), 1 << 30);
  read_field(reader, part, &IntegerBlock::shift, 0, 31);
  for (auto field :
       {&IntegerBlock::bias, &IntegerBlock::knee, &IntegerBlock::lift, &IntegerBlock::multiplier})
    read_field(reader, part, field, int16_t{-32767}, int16_t{32767});
}

void read_dense(Reader& reader, Layer& layer, const Layer& input, const Kernels& kernels) {
  const bool integers = layer.type != Type::Float;
  expect(input.type == (integers ? Type::Byte : Type::Float) && input.span.mode != NormMode::Peak,
         "convolution input");
  Part& part = layer.parts.back();
  const int run = reader.integer(1, 8, "run");
  expect(run <= 4 || run == 8, "run");
  // The image's pixels have no padding between them, so a whole kernel row is one tap.
  const bool joined = input.op == Op::Image && layer.across.dilation == 1;
  layer.taps_per_row = joined ? 1 : layer.across.size;
  const DenseShape shape{part.channels, layer.down.size * layer.taps_per_row,
                         input.channels * (joined ? layer.across.size : 1), integers};
  const uint64_t count = uint64_t(shape.channels) * shape.taps * shape.values;
  const auto weights = reader.array<char>(count * (integers ? 1 : 4), "weights");
  DenseWeights packed = pack_dense(kernels, shape, run, weights.bytes, part.constants.data());
  part.terms.back().weights = std::move(packed.weights);
  layer.run = packed.run;
  layer.runs = packed.runs;
  layer.products_per_pixel = double(count);
}

void read_per_channel(Reader& reader, Layer& layer, const Layer& input) {
  Part& part = layer.parts.back();
  const bool integers = layer.type != Type::Float;
  expect(integers == (input.type != Type::Float), "input type");
  expect(layer.op == Op::Mix || input.type != Type::Byte, "depthwise input");
  const int taps = layer.down.size * layer.across.size, bytes = integers ? 2 : 4;
  const auto weights = reader.array<char>(size_t(part.channels) * taps * bytes, "weights");
  // Instruction sets disagree on the rounded product of -32768 with itself.
  const ArrayView<int16_t> shorts{integers ? weights.bytes : std::string_view()};
  for (size_t i = 0; i < shorts.size(); ++i) expect(shorts[i] != -32768, "weight");
  part.terms.back().weights = pack_per_channel(part.channels, taps, bytes, weights.bytes);
  layer.products_per_pixel += part.channels * taps;
}

void read_part(Reader& reader, Layer& layer, const std::vector<Layer>& earlier,
               const Kernels& kernels) {
  Part& part = layer.parts.emplace_back();
  part.channels = reader.integer(1, kMaxChannels - layer.channels, "channel count");
  read_constants(reader, layer.type, part);
  for (int terms = reader.integer(1, layer.op == Op::Mix ? 2 : 1, "term count"); terms--;) {
    Term& term = part.terms.emplace_back();
    term.input = reader.integer(0, int(earlier.size()) - 1, "input");
    term.upsampled = reader.flag();
    const Layer& input = earlier[size_t(term.input)];
    if (layer.op == Op::Conv) {
      read_dense(reader, layer, input, kernels);
      continue;
    }
    expect(input.op != Op::Image && input.channels == part.channels, "input");
    if (layer.op == Op::MaxPool)
      expect(input.type == layer.type && layer.down.dilation * layer.across.dilation == 1, "pool");
    else
      read_per_channel(reader, layer, input);
  }
  // A part writes whole blocks from wherever it starts.
  const int written = layer.channels + round_up(part.channels, kBlock);
  layer.pixel_bytes = round_up(written, kBlock) * element_size(layer.type);
  layer.channels += part.channels;
}

template <class T>
void repeat_first_half(T* lanes) {
  std::copy_n(lanes, kBlock / 2, lanes + kBlock / 2);
}

void make_compact(Layer& layer, const Layer& input) {
  layer.compact = true;
  layer.pixel_bytes /= 2;
  layer.paired = layer.op == Op::Depthwise && input.compact && layer.across.stride == 1;
  if (!layer.paired) return;
  IntegerBlock& block = *layer.parts[0].constants.as<IntegerBlock>();
  for (int16_t* lanes : {block.bias, block.knee, block.lift, block.multiplier})
    repeat_first_half(lanes);
  for (int tap = 0; tap < layer.down.size * layer.across.size; ++tap)
    repeat_first_half(layer.parts[0].terms[0].weights.as<int16_t>() + tap * kBlock);
}

}  // namespace

Layer read_layer(Reader& reader, const std::vector<Layer>& earlier, const Kernels& kernels) {
  Layer layer;
  layer.op = reader.choice(Op::Average, "operator");
  layer.type = reader.choice(Type::Float, "type");
  layer.activation =
      reader.choice(layer.makes_spans() ? Activation::Gelu : Activation::Leaky, "activation");
  layer.streamed = reader.flag();
  layer.deferred = reader.flag();
  expect((layer.op == Op::Image) == earlier.empty(), "first layer");

  if (layer.op == Op::Image) {
    expect(layer.type != Type::Short, "image type");
    layer.channels = 3;
    layer.pixel_bytes = 3 * element_size(layer.type);
  } else if (layer.makes_spans()) {
    read_span_layer(reader, layer, earlier, kernels);
  } else if (layer.op == Op::Mix) {
    layer.like = reader.integer(0, int(earlier.size()) - 1, "size reference");
    layer.factor = reader.integer(1, kMaxWindow, "upsampling factor");
    for (int parts = reader.integer(1, 64, "part count"); parts--;)
      read_part(reader, layer, earlier, kernels);
  } else {
    layer.down = read_window(reader);
    layer.across = read_window(reader);
    layer.rounds_up = layer.op == Op::MaxPool && reader.flag();
    read_part(reader, layer, earlier, kernels);
    if (layer.op != Op::MaxPool && layer.type != Type::Float && layer.channels <= kBlock / 2)
      make_compact(layer, earlier[size_t(layer.input())]);
  }

  layer.blank.assign(size_t(layer.pixel_bytes), 0);
  if (layer.type == Type::Byte) {
    const auto zeros = reader.array<uint8_t>(size_t(layer.channels), "zero points");
    for (size_t i = 0; i < zeros.size(); ++i) layer.blank[i] = zeros[i] ^ kernels.byte_flip;
  }
  return layer;
}

}  // namespace es
