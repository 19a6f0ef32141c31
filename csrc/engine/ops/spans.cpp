#include "engine/ops/spans.h"

#include <algorithm>

namespace es {
namespace {

struct Pixels {
  uint8_t* data;
  ptrdiff_t pitch;
  int step;
  bool gapless;

  float* at(int y, int x) const {
    return reinterpret_cast<float*>(data + y * pitch + ptrdiff_t{x} * step);
  }
};

void copy_channels(const Layer& layer, const Pixels& input, const OutputRow& out, size_t first) {
  const float* table = layer.parts[0].terms[0].weights.as<float>();
  for (int x = 0; x < out.width; ++x) {
    const float* from = input.at(0, x) + layer.span.first_channel;
    float* to = reinterpret_cast<float*>(out.data + ptrdiff_t{x} * out.step);
    if (out.channels % kBlock) std::fill_n(to + out.channels / kBlock * kBlock, kBlock, 0.0f);
    if (layer.op == Op::Slice)
      std::copy_n(from, out.channels, to);
    else
      std::transform(from, from + out.channels, table + (first + x) * out.channels, to,
                     std::plus<float>());
  }
}

void average(const Pixels& input, const Map& map, const OutputRow& out) {
  float* const means = reinterpret_cast<float*>(out.data);
  const float share = 1 / (float(map.width) * float(map.height));
  std::memset(means, 0, size_t(out.step));
  for (int y = 0; y < map.height; ++y)
    for (int x = 0; x < map.width; ++x)
      std::transform(means, means + out.channels, input.at(y, x), means,
                     [&](float mean, float value) { return mean + value * share; });
}

}  // namespace

void run_span(const MapLayout& layout, uint8_t* storage, uint8_t* scratch, int index, int y,
              int rows) {
  const Program& program = layout.program;
  const auto pixels_of = [&](int which, int row) {
    const Layer& layer = program.layers[size_t(which)];
    const Map& map = layout.maps[size_t(which)];
    uint8_t* const first = layer.streamed ? scratch : storage + size_t(row) * map.pitch;
    return Pixels{first + map.offset + map.lead, ptrdiff_t(map.pitch), layer.pixel_bytes,
                  layer.gapless};
  };
  const Layer &layer = program.layers[size_t(index)],
              &source = program.layers[size_t(layer.input())];
  const Map &map = layout.maps[size_t(index)], &source_map = layout.maps[size_t(layer.input())];
  const Part& part = layer.parts[0];
  const uint8_t* const weights = part.terms[0].weights.data();
  const float* const reals = part.terms[0].weights.as<float>();
  const Pixels made = pixels_of(index, y);
  Pixels input = pixels_of(layer.input(), layer.reads_whole_map() ? 0 : y);
  OutputRow out{made.data,  map.width,        made.step, layer.channels,
                layer.type, layer.activation, nullptr};

  if (layer.op == Op::Average) return average(input, source_map, out);
  if (layer.op == Op::ClippedDepthwise)
    return program.kernels.clipped_depthwise({{input.data, input.pitch, input.step, map.height},
                                              layer.span.window,
                                              y,
                                              rows,
                                              made.pitch,
                                              weights,
                                              part.constants.as<float>()},
                                             out);
  if (layer.op == Op::Attention) {
    if (y > 0) return;  // the first span makes the whole map
    out.width *= map.height;
    // Later layers multiply the padding channels by zero, so those must hold numbers.
    if (layer.channels % 4) std::memset(out.data, 0, size_t(out.width) * size_t(out.step));
    return program.kernels.attention({input.data, input.step, layer.span.heads, reals}, out);
  }

  Pixels addend = part.terms.size() > 1 ? pixels_of(part.terms[1].input, y) : Pixels{0, 0, 0, true};
  const int at_once = made.gapless && input.gapless && addend.gapless ? rows : 1;
  out.width *= at_once;
  for (int row = y; row < y + rows; row += at_once) {
    if (layer.op == Op::Linear)
      program.kernels.linear({input.data, input.step, source.type == Type::Byte,
                              words_for(source.channels, source.type), layer.run, weights,
                              part.constants.as<LinearBlock>(), layer.span.fraction_bits,
                              source.span.mode == NormMode::Peak, addend.data, addend.step},
                             out);
    else if (layer.op == Op::Norm)
      program.kernels.norm({input.data, input.step, source.type, layer.span.mode,
                            layer.span.epsilon, reals, part.constants.as<float>()},
                           out);
    else
      copy_channels(layer, input, out, size_t(row) * size_t(map.width));
    input.data += input.pitch;
    addend.data += addend.pitch;
    out.data += made.pitch;
  }
}

}  // namespace es
