// Depthwise convolution, of floats or of 16-bit integers.
#include "engine/ops/window_layer.h"

namespace es::ops {

struct Depthwise final : WindowLayer {
  explicit Depthwise(LayerReader& reader) : WindowLayer(reader) {
    const Layer& input = read_input(reader);
    expect(input.channels == channels && input.type != Type::Byte, "depthwise input");
    const int taps = down.size * across.size;
    weights = reader.per_channel_weights(*this, input, taps);
    products_per_pixel = channels * taps;
    paired = compact && input.compact && across.stride == 1;
    const int stride = paired ? 2 : across.stride;
    args = {{}, down.size, across.size, stride, across.dilation, input_step_, weights.data()};
    if (!paired) return;
    const auto repeat = [](int16_t* lanes) { std::copy_n(lanes, kBlock / 2, lanes + kBlock / 2); };
    IntegerBlock& block = *constants.as<IntegerBlock>();
    for (auto lanes : {block.bias, block.alpha, block.zero_offset, block.multiplier}) repeat(lanes);
    for (int tap = 0; tap < taps; ++tap) repeat(weights.as<int16_t>() + tap * kBlock);
  }

  void run(Step& step, int y, int) const override {
    const uint8_t* rows[kMaxWindow];
    DepthwiseArgs row = args;
    row.rows = rows;
    find_taps(step, y, 1, rows);
    OutputRow out = step.out;
    if (paired) {
      out.width = (out.width + 1) / 2;
      out.step *= 2;
      out.channels = kBlock;
    }
    kernels.depthwise(row, out);
  }

  bool paired;  // between two compact maps, two pixels make one block
  DepthwiseArgs args;
};

extern const Operator depthwise{2, "depthwise", kReadsMargins | kRectifies, read_as<Depthwise>};

}  // namespace es::ops
