// Cross-covariance attention over all the pixels of a float map; see kernels/attention.h.
#include "engine/ops/operator.h"

namespace es::ops {

struct Attention final : Layer {
  explicit Attention(LayerReader& reader) : Layer(reader) {
    const Layer& input = reader.input_and_channels(*this);
    expect(input.type == Type::Float && type == Type::Float && input.channels == 3 * channels,
           "input");
    heads = reader.integer(1, channels, "head count");
    const int width = channels / heads;
    expect(channels % heads == 0 && width <= kWidestHead && channels >= kBlock, "head count");
    weights = reader.reals(size_t(heads));  // their temperatures
    // A head writes whole blocks from wherever it starts.
    pixel_bytes = 4 * round_up(channels - width + round_up(width, kBlock), kBlock);
    products_per_pixel = 2 * width * channels;
  }

  void run(Step& step, int, int rows) const override {
    OutputRow out = step.out;
    out.width *= rows;
    // Later layers multiply the padding channels by zero, so those must hold numbers.
    if (channels % kBlock) std::memset(out.data, 0, size_t(out.width) * size_t(out.step));
    const Step& input = *step.source;
    kernels.attention({input.row(0), input.layer->pixel_bytes, heads, weights.as<float>()}, out);
  }

  int heads;
};

extern const Operator attention{10, "attention", kReadsWholeMap | kMakesWholeMap | kNeedsGapless,
                                read_as<Attention>};

}  // namespace es::ops
