// Max pooling. Its header names its input's activation, which is not applied again.
#include "engine/ops/window_layer.h"

namespace es::ops {

struct MaxPool final : WindowLayer {
  explicit MaxPool(LayerReader& reader) : WindowLayer(reader) {
    down.rounds_up = across.rounds_up = reader.flag();
    const Layer& input = read_input(reader);
    expect(input.channels == channels && input.type == type, "pool input");
    expect(down.dilation == 1 && across.dilation == 1, "dilation");
  }

  void run(Step& step, int y, int) const override {
    const Step& input = *step.source;
    const uint8_t* rows[kMaxWindow];
    const int top = std::max(down.start(y), 0);
    const int count = std::min(down.start(y) + down.size, input.height) - top;
    for (int i = 0; i < count; ++i) rows[i] = input.row(top + i);
    kernels.max_pool(
        {rows, count, input.width, input_step_, across.size, across.stride, across.before},
        step.out);
  }
};

extern const Operator max_pool{3, "max pool", kRectifies, read_as<MaxPool>};

}  // namespace es::ops
