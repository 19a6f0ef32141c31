// Depthwise convolution of a small float map, which skips the taps that fall outside it.
#include "engine/ops/operator.h"

namespace es::ops {

struct ClippedDepthwise final : Layer {
  explicit ClippedDepthwise(LayerReader& reader) : Layer(reader) {
    const Layer& input = reader.input_and_channels(*this);
    const int side = reader.integer(3, kLargestClippedWindow, "kernel size");
    expect(type == Type::Float && input.channels == channels && side % 2 == 1, "depthwise input");
    down = across = {side, 1, 1, side / 2, side / 2};
    weights = reader.per_channel_weights(*this, input, side * side);
    constants = reader.reals(size_t(channels));
    products_per_pixel = channels * side * side;
  }

  Size size(const Map* maps) const override {
    if (maps[inputs[0]].width % 4 != 0) throw kOtherSize;
    return maps[inputs[0]];
  }

  void run(Step& step, int y, int rows) const override {
    const Step& input = *step.source;
    ClippedArgs args{{}, down.size, y, rows, step.pitch, weights.data(), constants.as<float>()};
    args.map = {input.row(0), input.pitch, input.layer->pixel_bytes, input.height};
    kernels.clipped_depthwise(args, step.out);
  }
};

extern const Operator clipped_depthwise{9, "depthwise", kMakesSpans | kReadsWholeMap,
                                        read_as<ClippedDepthwise>};

}  // namespace es::ops
