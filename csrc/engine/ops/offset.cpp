// Adds a table with a float for each pixel and channel, such as a position encoding.
#include "engine/ops/operator.h"

namespace es::ops {

struct Offset final : Layer {
  explicit Offset(LayerReader& reader) : Layer(reader) {
    const Layer& input = reader.input_and_channels(*this);
    expect(input.type == Type::Float && type == Type::Float && input.channels == channels, "input");
    pixels = reader.integer(1, 1 << 16, "table size");
    weights = reader.reals(size_t(pixels) * size_t(channels));
    products_per_pixel = channels;
  }

  Size size(const Map* maps) const override {
    if (int64_t{maps[inputs[0]].width} * maps[inputs[0]].height != pixels) throw kOtherSize;
    return maps[inputs[0]];
  }

  void run(Step& step, int first_row, int rows) const override {
    const float* next = weights.as<float>() + ptrdiff_t{first_row} * step.width * channels;
    step.each_float_pixel(first_row, rows, [&](const float* from, float* to) {
      std::transform(from, from + channels, next, to, [](float a, float b) { return a + b; });
      next += channels;
    });
  }

  int pixels;
};

extern const Operator offset{8, "offset", kMakesSpans, read_as<Offset>};

}  // namespace es::ops
