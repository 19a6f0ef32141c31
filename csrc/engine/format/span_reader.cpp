// Reads the layers that work on spans, as compiler/program.py writes them.
#include "engine/format/layer_reader.h"

namespace es {
namespace {

// Padded with zeros to whole blocks.
Buffer read_reals(Reader& reader, size_t count) {
  const auto values = reader.array<float>(count, "weights");
  Buffer padded = Buffer::zeroed(round_up<size_t>(count, kBlock) * sizeof(float));
  std::memcpy(padded.data(), values.bytes.data(), values.bytes.size());
  return padded;
}

void read_linear(Reader& reader, Layer& layer, const std::vector<Layer>& earlier,
                 const Kernels& kernels) {
  Part& part = layer.parts[0];
  const Layer& input = earlier[size_t(layer.input())];
  const bool integers = input.type == Type::Byte, gelu = layer.activation == Activation::Gelu;
  expect(input.type != Type::Short, "linear input");
  expect(layer.type == Type::Float || (integers && gelu && input.span.mode != NormMode::Peak),
         "linear output");
  if (const int index = reader.integer(-1, int(earlier.size()) - 1, "addend"); index >= 0) {
    const Layer& addend = earlier[size_t(index)];
    expect(addend.op != Op::Image && addend.type == Type::Float && layer.type == Type::Float &&
               addend.channels == layer.channels,
           "addend");
    part.terms.emplace_back().input = index;
  }
  const int run = reader.integer(1, 8, "run");
  expect(run == 1 || run == 4 || run == 8, "run");
  layer.span.fraction_bits = reader.integer(0, 10, "fraction");
  part.constants = Buffer::zeroed(size_t(blocks_for(layer.channels)) * sizeof(LinearBlock));
  const int32_t reach = integers ? 1 << 30 : 0;
  read_field(reader, part, &LinearBlock::start, -reach, reach);
  read_field(reader, part, &LinearBlock::shift, 0, 31);
  for (auto field : {&LinearBlock::scale, &LinearBlock::bias})
    read_field(reader, part, field, -kLargestReal, kLargestReal);
  for (auto field : {&LinearBlock::gain, &LinearBlock::multiplier, &LinearBlock::zero})
    read_field(reader, part, field, int16_t{0}, int16_t{32767});

  const size_t count = size_t(layer.channels) * size_t(input.channels);
  const auto weights = reader.array<char>(count * size_t(element_size(input.type)), "weights");
  DenseWeights packed = pack_linear(kernels, {layer.channels, 1, input.channels, integers}, run,
                                    weights.bytes, part.constants.as<LinearBlock>(), layer.type);
  part.terms[0].weights = std::move(packed.weights);
  layer.run = packed.run;
  layer.products_per_pixel = double(count);
}

}  // namespace

void read_span_layer(Reader& reader, Layer& layer, const std::vector<Layer>& earlier,
                     const Kernels& kernels) {
  Part& part = layer.parts.emplace_back();
  part.terms.emplace_back().input = reader.integer(1, int(earlier.size()) - 1, "input");
  const int channels = layer.channels = part.channels = reader.integer(1, kMaxChannels, "channels");
  const Layer& input = earlier[size_t(layer.input())];
  layer.pixel_bytes = round_up(channels, kBlock) * element_size(layer.type);
  expect(layer.type != Type::Short && !layer.deferred, "type");
  expect(layer.activation == Activation::None ||
             (layer.activation == Activation::Gelu && layer.op == Op::Linear),
         "activation");
  expect(!(layer.reads_whole_map() && input.streamed), "input");
  if (layer.op == Op::Linear) return read_linear(reader, layer, earlier, kernels);

  SpanOptions& span = layer.span;
  Buffer& weights = part.terms[0].weights;
  const bool floats = input.type == Type::Float && layer.type == Type::Float;
  expect(floats || layer.op == Op::Norm, "type");
  if (layer.op == Op::Slice) {
    span.first_channel = reader.integer(0, input.channels - channels, "slice");
    return;
  }
  expect(input.channels == channels * (layer.op == Op::Attention ? 3 : 1), "channel count");
  layer.products_per_pixel = channels;
  if (layer.op == Op::Norm) {
    span.mode = reader.choice(NormMode::Peak, "norm");
    span.epsilon = reader.real(0, 1, "epsilon");
    const bool widens =
        input.type == Type::Short && layer.type == Type::Float && span.mode == NormMode::Plain;
    expect(input.type == Type::Float || widens, "norm input");
    expect(span.mode != NormMode::Peak || layer.type == Type::Byte, "norm output");
    if (span.mode == NormMode::Peak) layer.pixel_bytes += kPeakBytes;
    weights = read_reals(reader, size_t(channels));
    part.constants = read_reals(reader, size_t(channels));
  } else if (layer.op == Op::ClippedDepthwise) {
    span.window = reader.integer(3, kLargestClippedWindow, "kernel size");
    expect(span.window % 2 == 1, "kernel size");
    const int taps = span.window * span.window;
    const auto values = reader.array<float>(size_t(channels) * size_t(taps), "weights");
    weights = pack_per_channel(channels, taps, sizeof(float), values.bytes);
    part.constants = read_reals(reader, size_t(channels));
    layer.products_per_pixel *= taps;
  } else if (layer.op == Op::Attention) {
    span.heads = reader.integer(1, channels, "head count");
    const int width = channels / span.heads;
    expect(channels % span.heads == 0 && width <= kWidestHead && channels >= kBlock, "head count");
    weights = read_reals(reader, size_t(span.heads));
    // A head writes whole blocks from wherever it starts.
    layer.pixel_bytes = 4 * round_up(channels - width + round_up(width, kBlock), kBlock);
    layer.products_per_pixel *= 2 * width;
  } else if (layer.op == Op::Offset) {
    span.table_pixels = reader.integer(1, 1 << 16, "table size");
    weights = read_reals(reader, size_t(span.table_pixels) * size_t(channels));
  }
  expect(!layer.streamed || (layer.op != Op::Attention && layer.op != Op::Average), "chain");
}

}  // namespace es
