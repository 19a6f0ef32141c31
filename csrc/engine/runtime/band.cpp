#include "engine/runtime/band.h"

#include <algorithm>

#include "engine/runtime/stopwatch.h"

namespace es {
namespace {

void fill_margins(const Step& step, uint8_t* row, int rows) {
  const Layer& layer = *step.layer;
  for (; rows--; row += step.pitch) {
    layer.fill_blank(row - layer.margin * layer.pixel_bytes, layer.margin);
    layer.fill_blank(row + ptrdiff_t{step.width} * layer.pixel_bytes, layer.margin);
  }
}

}  // namespace

Band::Band(const MapLayout& layout, int index)
    : seconds(layout.maps.size()), layout_(layout), index_(index), steps_(layout.maps.size()) {}

void Band::run(const Frame& frame, const Chain& chain, int first_row, int end_row) {
  frame_ = &frame;
  first_step_ = &steps_[chain.first];
  rows_at_once_ = layout_.rows_at_once(chain, layout_.maps[chain.last]);
  for (int index = chain.last; index >= chain.first; --index) {
    prepare(index, first_row);
    first_row = std::max(layout_.program[index].down.start(first_row), 0);
  }
  Step& last = steps_[chain.last];
  frame.timed ? advance<true>(last, end_row) : advance<false>(last, end_row);
}

Step& Band::locate(int index, int first_row) {
  const Map& map = layout_.maps[index];
  Step& step = steps_[index];
  step.layer = &layout_.program[index];
  const bool ring = step.layer->streamed;
  step.first_slot = (ring ? scratch_.data() : frame_->storage) + map.offset + map.lead;
  step.pitch = ptrdiff_t(map.pitch);
  step.width = map.width;
  step.height = map.height;
  step.slots = ring ? map.rows : map.rows + 1;
  step.next_row = first_row;
  step.next_slot = ring ? 0 : first_row;
  return step;
}

void Band::prepare(int index, int first_row) {
  Step& step = locate(index, first_row);
  const Layer& layer = *step.layer;
  step.out = {nullptr,          step.width, layer.pixel_bytes, layer.channels, layer.type,
              layer.activation, nullptr};
  step.steps = steps_.data();
  step.source = layer.inputs.empty() ? nullptr : &step.input(0);
  step.frame = frame_;
  step.band = index_;
  step.workspace = scratch_.data() + layout_.maps[index].workspace_offset;
  step.workspace_filled = false;
  step.fills_margins = layer.margin > 0 && (!layer.streamed || layer.compact);
  if (layer.streamed && layer.margin > 0) fill_margins(step, step.first_slot, step.slots);
  step.gapless = layer.gapless;
  for (const int source : layer.inputs) step.gapless &= locate(source, 0).layer->gapless;
  layer.prepare(step);
}

template <bool Timed>
void Band::advance(Step& step, int end_row) {
  const Layer& layer = *step.layer;
  for (int y = step.next_row; y < end_row; y = step.next_row) {
    const int rows = std::min(rows_at_once_, end_row - y);
    if (&step != first_step_) {
      Step& before = (&step)[-1];
      advance<Timed>(before,
                     std::min(layer.down.start(y + rows - 1) + layer.down.extent(), before.height));
    }
    const Stopwatch stopwatch(Timed ? &seconds[size_t(&step - steps_.data())] : nullptr);
    step.out.data = step.first_slot + step.next_slot * step.pitch;
    layer.run(step, y, rows);
    if (step.fills_margins) fill_margins(step, step.out.data, rows);
    step.next_row += rows;
    if ((step.next_slot += rows) == step.slots) step.next_slot = 0;
  }
}

}  // namespace es
