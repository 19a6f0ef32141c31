// A run of a float map's channels.
#include "engine/ops/operator.h"

namespace es::ops {

struct Slice final : Layer {
  explicit Slice(LayerReader& reader) : Layer(reader) {
    const Layer& input = reader.input_and_channels(*this);
    expect(input.type == Type::Float && type == Type::Float, "type");
    first_channel = reader.integer(0, input.channels - channels, "slice");
  }

  void run(Step& step, int first_row, int rows) const override {
    step.each_float_pixel(first_row, rows, [&](const float* from, float* to) {
      std::copy_n(from + first_channel, channels, to);
    });
  }

  int first_channel;
};

extern const Operator slice{7, "slice", kMakesSpans, read_as<Slice>};

}  // namespace es::ops
