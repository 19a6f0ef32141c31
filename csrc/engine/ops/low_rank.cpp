#include "engine/ops/low_rank.h"

#include <algorithm>

namespace es {
namespace {

// Each row is scaled so that its largest magnitude is kPeak, and stored about kZero.
constexpr int kPeak = 127, kZero = 128;

int padded(int channels) { return round_up(channels, kBlock); }

Buffer filled(int count, float value) {
  Buffer buffer(size_t(count) * sizeof(float));
  std::fill_n(buffer.as<float>(), count, value);
  return buffer;
}

void copy_rows(const float* from, int from_step, int rows, int count, float* to, int to_step) {
  for (; rows--; from += from_step, to += to_step) std::copy_n(from, count, to);
}

}  // namespace

LowRankLinear::Packed::Packed(const Kernels& kernels, const Factor& factor)
    : inputs(factor.inputs),
      outputs(factor.outputs),
      integers(factor.scales),
      blocks(Buffer::zeroed(size_t(blocks_for(outputs)) * sizeof(LinearBlock))),
      gains(filled(padded(inputs), kPeak)),
      offsets(filled(padded(inputs), kZero)) {
  for (int channel = 0; channel < outputs; ++channel) {
    LinearBlock& block = blocks.as<LinearBlock>()[channel / kBlock];
    const int lane = channel % kBlock;
    if (factor.bias) block.bias[lane] = factor.bias[channel];
    if (!integers) continue;
    block.scale[lane] = factor.scales[channel] / kPeak;
    for (const char weight :
         factor.weights.substr(size_t(channel) * size_t(inputs), size_t(inputs)))
      block.start[lane] -= kZero * int8_t(weight);
  }
  dense = pack_linear(kernels, {outputs, 1, inputs, integers}, factor.run, factor.weights,
                      blocks.as<LinearBlock>(), Type::Float);
}

LowRankLinear::LowRankLinear(const Kernels& kernels, const Factor& down, const Factor& up)
    : kernels_(kernels), down_(kernels, down), up_(kernels, up) {}

// Rows on both sides are padded to whole blocks.
void LowRankLinear::apply(const Packed& layer, const float* input, int rows, uint8_t* bytes,
                          float* output) const {
  const Type type = layer.integers ? Type::Byte : Type::Float;
  const int width = padded(layer.inputs);
  const uint8_t* from = reinterpret_cast<const uint8_t*>(input);
  const int step = layer.integers ? width + kPeakBytes : 4 * width;
  if (layer.integers) {
    kernels_.norm({from, 4 * width, Type::Float, NormMode::Peak, 0, layer.gains.as<float>(),
                   layer.offsets.as<float>()},
                  {bytes, rows, step, layer.inputs, type, Activation::None, nullptr});
    from = bytes;
  }
  kernels_.linear(
      {from, step, layer.integers, words_for(layer.inputs, type), layer.dense.run,
       layer.dense.weights.data(), layer.blocks.as<LinearBlock>(), 0, layer.integers, nullptr, 0},
      {reinterpret_cast<uint8_t*>(output), rows, 4 * padded(layer.outputs), layer.outputs,
       Type::Float, Activation::None, nullptr});
}

void LowRankLinear::apply(const float* input, size_t rows, float* output) const {
  constexpr size_t kSpan = 48;  // whole tiles on every instruction set
  const int in = inputs(), out = outputs();
  // The caller's rows are used in place if they are whole blocks.
  const size_t span = std::min(rows, kSpan), waist_floats = span * size_t(padded(down_.outputs));
  const size_t in_floats = in % kBlock ? span * size_t(padded(in)) : 0;
  const size_t out_floats = out % kBlock ? span * size_t(padded(out)) : 0;
  const size_t byte_count =
      span * size_t(padded(std::max(in, up_.inputs)) + kPeakBytes) + kRowSlack;
  const Buffer scratch(4 * (waist_floats + in_floats + out_floats) + byte_count);
  float *const waist = scratch.as<float>(), *const padded_in = waist + waist_floats;
  float* const padded_out = padded_in + in_floats;
  uint8_t* const bytes = reinterpret_cast<uint8_t*>(padded_out + out_floats);
  for (size_t done = 0; done < rows; done += span) {
    const int count = int(std::min(span, rows - done));
    const float* from = input + done * size_t(in);
    float* to = output + done * size_t(out);
    if (in_floats) copy_rows(from, in, count, in, padded_in, padded(in));
    apply(down_, in_floats ? padded_in : from, count, bytes, waist);
    apply(up_, waist, count, bytes, out_floats ? padded_out : to);
    if (out_floats) copy_rows(padded_out, padded(out), count, out, to, out);
  }
}

}  // namespace es
