// The mean of all the pixels of a float map.
#include "engine/ops/operator.h"

namespace es::ops {

struct Average final : Layer {
  explicit Average(LayerReader& reader) : Layer(reader) {
    const Layer& input = reader.input_and_channels(*this);
    expect(input.type == Type::Float && type == Type::Float && input.channels == channels, "input");
    products_per_pixel = channels;
  }

  Size size(const Map*) const override { return {1, 1}; }

  void run(Step& step, int, int) const override {
    const Step& input = *step.source;
    float* const means = reinterpret_cast<float*>(step.out.data);
    const float share = 1 / (float(input.width) * float(input.height));
    const ptrdiff_t step_bytes = input.layer->pixel_bytes;
    std::memset(means, 0, size_t(pixel_bytes));
    for (int y = 0; y < input.height; ++y)
      for (int x = 0; x < input.width; ++x) {
        const auto* values = reinterpret_cast<const float*>(input.row(y) + x * step_bytes);
        for (int channel = 0; channel < channels; ++channel)
          means[channel] += values[channel] * share;
      }
  }
};

extern const Operator average{11, "average", kReadsWholeMap | kMakesWholeMap, read_as<Average>};

}  // namespace es::ops
