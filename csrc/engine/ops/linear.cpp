// A dense layer on each pixel, with an optional GELU, and then an optional map to add.
#include "engine/ops/operator.h"

namespace es::ops {

struct Linear final : Layer {
  explicit Linear(LayerReader& reader) : Layer(reader) {
    const Layer& input = reader.input_and_channels(*this);
    const bool integers = input.type == Type::Byte, gelu = activation == Activation::Gelu;
    factor_type = input.type;
    expect(input.type != Type::Short, "linear input");
    expect(type == Type::Float || (type == Type::Byte && integers && gelu && !input.has_peaks),
           "linear output");
    const int index = reader.integer(-1, int(reader.earlier.size()) - 1, "addend");
    if (index >= 0) {
      const Layer& addend = *reader.earlier[size_t(index)];
      const bool floats = addend.type == Type::Float && type == Type::Float;
      expect(index > 0 && floats && addend.channels == channels, "addend");
      inputs.push_back(index);
      args.addend_step = addend.pixel_bytes;
    }
    const int run = reader.integer(1, 8, "run");
    expect(run == 1 || run == 4 || run == 8, "run");
    args.fraction_bits = reader.integer(0, 10, "fraction");
    constants = Buffer::zeroed(size_t(blocks_for(channels)) * sizeof(LinearBlock));
    const int32_t reach = integers ? 1 << 30 : 0;
    reader.field(constants, channels, &LinearBlock::start, -reach, reach);
    reader.field(constants, channels, &LinearBlock::shift, 0, 31);
    for (auto member : {&LinearBlock::scale, &LinearBlock::bias})
      reader.field(constants, channels, member, -kLargestReal, kLargestReal);
    for (auto member : {&LinearBlock::gain, &LinearBlock::multiplier, &LinearBlock::zero})
      reader.field(constants, channels, member, int16_t{0}, int16_t{32767});

    const size_t count = size_t(channels) * size_t(input.channels);
    const auto stored = reader.array<char>(count * size_t(element_size(input.type)), "weights");
    LinearBlock* const blocks = constants.as<LinearBlock>();
    const DenseShape shape{channels, 1, input.channels, integers};
    DenseWeights packed = pack_linear(kernels, shape, run, stored.bytes, blocks, type);
    weights = std::move(packed.weights);
    args.input_step = input.pixel_bytes;
    args.integers = integers;
    args.words = words_for(input.channels, input.type);
    args.run = packed.run;
    args.weights = weights.data();
    args.blocks = blocks;
    args.has_peaks = input.has_peaks;
    products_per_pixel = double(count);
  }

  void run(Step& step, int first_row, int rows) const override {
    step.each_run(first_row, rows, [&, pixels = args](int y, const OutputRow& out) mutable {
      pixels.input = step.source->row(y);
      if (inputs.size() > 1) pixels.addend = step.steps[inputs[1]].row(y);
      kernels.linear(pixels, out);
    });
  }

  LinearArgs args{};
};

extern const Operator linear{5, "linear", kMakesSpans | kHasGelu, read_as<Linear>};

}  // namespace es::ops
