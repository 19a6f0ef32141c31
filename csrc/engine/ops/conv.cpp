// Dense convolution, of floats or of bytes.
#include "engine/ops/window_layer.h"

namespace es::ops {

struct Conv final : WindowLayer {
  explicit Conv(LayerReader& reader) : WindowLayer(reader) {
    const Layer& input = read_input(reader, 0);
    const bool integers = type != Type::Float;
    factor_type = integers ? Type::Byte : Type::Float;
    expect(input.type == factor_type && !input.has_peaks, "convolution input");
    const int run = reader.integer(1, 8, "run");
    expect(run <= 4 || run == 8, "run");
    // The image's pixels have no padding between them, so a whole kernel row is one tap.
    const bool joined = inputs[0] == 0 && across.dilation == 1;
    taps_per_row = joined ? 1 : across.size;
    const DenseShape shape{channels, down.size * taps_per_row,
                           input.channels * (joined ? across.size : 1), integers};
    const uint64_t count = uint64_t(shape.channels) * shape.taps * shape.values;
    const auto stored = reader.array<char>(count * (integers ? 1 : 4), "weights");
    DenseWeights packed = pack_dense(kernels, shape, run, stored.bytes, constants.data());
    weights = std::move(packed.weights);
    args = {{}, shape.taps, packed.runs, packed.run, input_step_ * across.stride, weights.data()};
    products_per_pixel = double(count);
  }

  void run(Step& step, int y, int) const override {
    const uint8_t* taps[kMaxWindow * kMaxWindow];
    ConvArgs row = args;
    row.taps = taps;
    find_taps(step, y, taps_per_row, taps);
    kernels.conv(row, step.out);
  }

  int taps_per_row;
  ConvArgs args;
};

extern const Operator conv{1, "conv", kReadsMargins | kRectifies, read_as<Conv>};

}  // namespace es::ops
