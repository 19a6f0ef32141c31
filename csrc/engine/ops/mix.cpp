// Runs of channels side by side, each a weighted sum of one or two maps; see kernels/mix.h.
#include "engine/ops/operator.h"

namespace es::ops {

struct Mix final : Layer {
  struct Term {
    int input;
    bool upsampled;
    Buffer gains;
  };
  struct Part {
    int channels;
    Buffer constants;
    std::vector<Term> terms;
  };

  explicit Mix(LayerReader& reader) : Layer(reader) {
    like = reader.integer(0, int(reader.earlier.size()) - 1, "size reference");
    factor = reader.integer(1, kMaxWindow, "upsampling factor");
    parts.resize(size_t(reader.integer(1, 64, "part count")));
    for (Part& part : parts) {
      part.channels = reader.integer(1, kMaxChannels - channels, "channel count");
      part.constants = reader.constants(type, part.channels);
      for (int count = reader.integer(1, 2, "term count"); count--;) {
        const Layer& input = reader.input(*this);
        const bool upsampled = reader.flag();
        expect(input.channels == part.channels && !(upsampled && input.streamed), "input");
        part.terms.push_back(
            {inputs.back(), upsampled, reader.per_channel_weights(*this, input, 1)});
        products_per_pixel += part.channels;
      }
      // A part writes whole blocks from wherever it starts.
      const int written = channels + round_up(part.channels, kBlock);
      pixel_bytes = round_up(written, kBlock) * element_size(type);
      channels += part.channels;
    }
  }

  Size size(const Map* maps) const override {
    const Size made{maps[like].width * factor, maps[like].height * factor};
    for (const Part& part : parts)
      for (const Term& term : part.terms) {
        const Size input = maps[term.input];
        const bool smaller = input.width <= made.width && input.height <= made.height;
        if (!(term.upsampled ? smaller : input == made)) throw kSizesDiffer;
      }
    return made;
  }

  void run(Step& step, int y, int) const override {
    OutputRow out = step.out;
    // Later layers multiply the padding channels by zero, so those must hold numbers.
    if (channels % kBlock && (channels - parts.back().channels) % kBlock)
      std::memset(out.data, 0, size_t(out.width) * size_t(out.step));
    for (const Part& part : parts) {
      MixArgs args{};
      for (const Term& term : part.terms) {
        const Step& input = step.steps[term.input];
        const int row = term.upsampled ? int(int64_t{y} * input.height / step.height) : y;
        args.terms[args.term_count++] = {input.row(row), input.width, input.layer->pixel_bytes,
                                         input.layer->type, term.gains.data()};
      }
      out.channels = part.channels;
      out.constants = part.constants.data();
      kernels.mix(args, out);
      out.data += part.channels * element_size(type);
    }
  }

  int like, factor;  // it is `factor` times as large as map `like`
  std::vector<Part> parts;
};

extern const Operator mix{4, "mix", kRectifies, read_as<Mix>};

}  // namespace es::ops
