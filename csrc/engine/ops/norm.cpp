// Layer norm, and the changes of type between floats and integers; see NormMode.
#include "engine/ops/operator.h"

namespace es::ops {

struct Norm final : Layer {
  explicit Norm(LayerReader& reader) : Layer(reader) {
    const Layer& input = reader.input_and_channels(*this);
    factor_type = input.type;
    mode = reader.choice(NormMode::Peak, "norm");
    epsilon = reader.real(0, 1, "epsilon");
    has_peaks = mode == NormMode::Peak;
    const bool widens = input.type == Type::Short && type == Type::Float && mode == NormMode::Plain;
    expect(input.channels == channels && (input.type == Type::Float || widens), "norm input");
    expect(type == Type::Byte || (type == Type::Float && !has_peaks), "norm output");
    if (has_peaks) pixel_bytes += kPeakBytes;
    gains = reader.reals(size_t(channels));
    offsets = reader.reals(size_t(channels));
    products_per_pixel = channels;
  }

  void run(Step& step, int first_row, int rows) const override {
    const Step& input = *step.source;
    step.each_run(first_row, rows, [&](int y, const OutputRow& out) {
      kernels.norm({input.row(y), input.layer->pixel_bytes, input.layer->type, mode, epsilon,
                    gains.as<float>(), offsets.as<float>()},
                   out);
    });
  }

  NormMode mode;
  float epsilon;
  Buffer gains, offsets;
};

extern const Operator norm{6, "norm", kMakesSpans, read_as<Norm>};

}  // namespace es::ops
