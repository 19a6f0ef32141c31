// What convolutions and pools share.
#pragma once

#include "engine/ops/operator.h"

namespace es {

class WindowLayer : public Layer {
 public:
  explicit WindowLayer(LayerReader& reader) : Layer(reader) {
    for (Window* axis : {&down, &across}) {
      for (int* value : {&axis->size, &axis->stride, &axis->dilation})
        *value = reader.integer(1, kMaxWindow, "window");
      for (int* value : {&axis->before, &axis->after})
        *value = reader.integer(0, axis->extent() - 1, "padding");
    }
  }

  // One row of padding, which stands above and below the input.
  size_t workspace_bytes(const Map* maps) const override {
    return has(kReadsMargins) ? maps[inputs[0]].pitch + kRowSlack : 0;
  }

 protected:
  const Layer& read_input(LayerReader& reader, int lowest = 1) {
    channels = reader.integer(1, kMaxChannels, "channel count");
    // Convolutions store integer maps of half a block without padding.
    compact = has(kReadsMargins) && type != Type::Float && channels <= kBlock / 2;
    pixel_bytes = round_up(channels, compact ? kBlock / 2 : kBlock) * element_size(type);
    constants = reader.constants(type, channels);
    reader.integer(1, 1, "term count");
    const Layer& input = reader.input(*this, lowest);
    reader.integer(0, 0, "upsampled input");
    input_step_ = input.pixel_bytes;
    return input;
  }

  // Where the first pixel's window lies in each of its rows, `per_row` columns of each.
  void find_taps(Step& step, int y, int per_row, const uint8_t** tap) const {
    const Step& input = *step.source;
    const ptrdiff_t left = across.before * input_step_, tap_step = across.dilation * input_step_;
    for (int i = down.size, row = down.start(y); i--; row += down.dilation) {
      const bool inside = unsigned(row) < unsigned(input.height);
      const uint8_t* const window = (inside ? input.row(row) : blank_row(step)) - left;
      *tap++ = window;
      for (int j = 1; j < per_row; ++j) *tap++ = window + j * tap_step;
    }
  }

  int input_step_ = 0;

 private:
  __attribute__((noinline)) static const uint8_t* blank_row(Step& step) {
    const Layer& input = *step.source->layer;
    const size_t margin = size_t(input.margin * input.pixel_bytes);
    uint8_t* const row = step.workspace + round_up(margin, kCacheLine);
    if (!step.workspace_filled)
      input.fill_blank(row - margin, step.source->width + 2 * input.margin);
    step.workspace_filled = true;
    return row;
  }
};

}  // namespace es
