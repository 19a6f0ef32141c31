// Two linear layers with a narrow waist, on their own. Rows go through both a span at a time, so
// the waist never leaves the cache. It never changes, so any number of threads may call it.
#pragma once

#include <algorithm>

#include "engine/format/packing.h"

namespace es {

class LowRankLinear {
 public:
  // Weights are [output][input]: floats, or signed bytes with a scale for each output.
  struct Factor {
    int inputs, outputs;
    std::string_view weights;
    const float *scales, *bias;  // either may be null
    int run;                     // see pack_dense
  };

  LowRankLinear(const Kernels& kernels, const Factor& down, const Factor& up)
      : down_(kernels, down), up_(kernels, up) {}

  int inputs() const { return down_.inputs; }
  int outputs() const { return up_.outputs; }

  void apply(const float* input, size_t rows, float* output) const {
    constexpr size_t kSpan = 48;  // whole tiles on every instruction set
    const size_t span = std::min(rows, kSpan);
    const int in = inputs(), out = outputs(), rank = up_.inputs;
    // The caller's rows are used in place if they are whole blocks.
    const size_t in_floats = in % kBlock ? span * padded(in) : 0;
    const size_t out_floats = out % kBlock ? span * padded(out) : 0;
    const size_t byte_count = span * (padded(std::max(in, rank)) + kPeakBytes) + kRowSlack;
    const Buffer scratch(4 * (span * padded(rank) + in_floats + out_floats) + byte_count);
    float *const waist = scratch.as<float>(), *const padded_in = waist + span * padded(rank);
    float* const padded_out = padded_in + in_floats;
    uint8_t* const bytes = reinterpret_cast<uint8_t*>(padded_out + out_floats);
    for (size_t done = 0; done < rows; done += span) {
      const float* const from = input + done * size_t(in);
      float* const to = output + done * size_t(out);
      const int count = int(std::min(span, rows - done));
      if (in_floats) copy_rows(from, in, count, in, padded_in, padded(in));
      down_.apply(in_floats ? padded_in : from, count, bytes, waist);
      up_.apply(waist, count, bytes, out_floats ? padded_out : to);
      if (out_floats) copy_rows(padded_out, padded(out), count, out, to, out);
    }
  }

 private:
  static int padded(int channels) { return round_up(channels, kBlock); }

  static void copy_rows(const float* from, int from_step, int rows, int count, float* to,
                        int to_step) {
    for (; rows--; from += from_step, to += to_step) std::copy_n(from, count, to);
  }

  struct Packed {
    // Each row is scaled so that its largest magnitude is kPeak, and stored about kZero.
    static constexpr int kPeak = 127, kZero = 128;

    Packed(const Kernels& isa, const Factor& factor)
        : kernels(isa), inputs(factor.inputs), outputs(factor.outputs), integers(factor.scales) {
      for (int channel = 0; channel < outputs; ++channel) {
        LinearBlock& block = blocks.as<LinearBlock>()[channel / kBlock];
        const int lane = channel % kBlock;
        if (factor.bias) block.bias[lane] = factor.bias[channel];
        if (!integers) continue;
        block.scale[lane] = factor.scales[channel] / kPeak;
        for (const char weight : factor.weights.substr(size_t(channel) * inputs, size_t(inputs)))
          block.start[lane] -= kZero * int8_t(weight);
      }
      dense = pack_linear(kernels, {outputs, 1, inputs, integers}, factor.run, factor.weights,
                          blocks.as<LinearBlock>(), Type::Float);
    }

    // Rows on both sides are padded to whole blocks.
    void apply(const float* input, int rows, uint8_t* bytes, float* output) const {
      const Type type = integers ? Type::Byte : Type::Float;
      const int width = padded(inputs), step = integers ? width + kPeakBytes : 4 * width;
      const uint8_t* const floats = reinterpret_cast<const uint8_t*>(input);
      if (integers)
        kernels.norm(
            {floats, 4 * width, Type::Float, NormMode::Peak, 0, gains.data(), offsets.data()},
            {bytes, rows, step, inputs, type, Activation::None, nullptr});
      kernels.linear({integers ? bytes : floats, step, integers, words_for(inputs, type), dense.run,
                      dense.weights.data(), blocks.as<LinearBlock>(), 0, integers, nullptr, 0},
                     {reinterpret_cast<uint8_t*>(output), rows, 4 * padded(outputs), outputs,
                      Type::Float, Activation::None, nullptr});
    }

    const Kernels& kernels;
    int inputs, outputs;
    bool integers;
    Buffer blocks = Buffer::zeroed(size_t(blocks_for(outputs)) * sizeof(LinearBlock));
    std::vector<float> gains = std::vector<float>(size_t(padded(inputs)), kPeak);
    std::vector<float> offsets = std::vector<float>(gains.size(), kZero);
    DenseWeights dense;
  };

  Packed down_, up_;
};

}  // namespace es
