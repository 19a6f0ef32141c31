#include "engine/runtime/band.h"

#include <algorithm>

#include "engine/ops/spans.h"
#include "engine/runtime/stopwatch.h"

namespace es {
namespace {

void fill_blank(const Layer& layer, uint8_t* to, int pixels) {
  const size_t bytes = size_t(pixels) * layer.blank.size();
  if (layer.type != Type::Byte) {
    std::memset(to, 0, bytes);
  } else if (pixels > 0) {
    std::memcpy(to, layer.blank.data(), layer.blank.size());
    for (size_t done = layer.blank.size(); done < bytes; done *= 2)
      std::memcpy(to + done, to, std::min(done, bytes - done));
  }
}

void fill_margins(const Layer& layer, uint8_t* row, int width) {
  fill_blank(layer, row - layer.margin * layer.pixel_bytes, layer.margin);
  fill_blank(layer, row + ptrdiff_t{width} * layer.pixel_bytes, layer.margin);
}

int top_of_window(const Window& window, int y) { return y * window.stride - window.before; }

}  // namespace

Band::Band(const MapLayout& layout, int index)
    : seconds(layout.maps.size()),
      layout_(layout),
      kernels_(layout.program.kernels),
      index_(index),
      steps_(layout.maps.size()) {}

void Band::fit() {
  scratch_.fit(layout_.scratch_bytes);
  bytes_of_image_.fit(size_t(layout_.maps[0].width) * 3 + kRowSlack);
}

void Band::run(const Frame& frame, const Chain& chain, int first_row, int end_row) {
  frame_ = frame;
  if (layer_at(chain.last).makes_spans()) return run_spans(chain, first_row, end_row);
  first_step_ = &steps_[size_t(chain.first)];
  for (int index = chain.last; index >= chain.first; --index) {
    prepare(index, first_row);
    first_row = std::max(top_of_window(layer_at(index).down, first_row), 0);
  }
  Step& last = steps_[size_t(chain.last)];
  frame.timed ? advance<true>(last, end_row) : advance<false>(last, end_row);
}

void Band::run_spans(const Chain& chain, int first_row, int end_row) {
  const int span = layout_.maps[size_t(chain.last)].span_rows();
  for (int y = first_row; y < end_row; y += span)
    for (int index = chain.first; index <= chain.last; ++index) {
      const Stopwatch stopwatch(frame_.timed ? &seconds[size_t(index)] : nullptr);
      run_span(layout_, frame_.storage, scratch_.data(), index, y, std::min(span, end_row - y));
    }
  const Rows made = rows_of(chain.last, 0);
  for (int y = first_row; y < end_row && layer_at(chain.last).margin > 0; ++y)
    fill_margins(layer_at(chain.last), made.first_slot + y * made.pitch, made.width);
}

Band::Rows Band::rows_of(int index, int first_row) const {
  const Map& map = layout_.maps[size_t(index)];
  const bool ring = layer_at(index).streamed;
  return {(ring ? scratch_.data() : frame_.storage) + map.offset + map.lead,
          ptrdiff_t(map.pitch),
          map.width,
          map.height,
          ring ? map.rows : map.rows + 1,
          first_row,
          ring ? 0 : first_row};
}

void Band::prepare(int index, int first_row) {
  const Layer& layer = layer_at(index);
  Step& step = steps_[size_t(index)];
  step.layer = &layer;
  step.made = rows_of(index, first_row);
  step.out = {nullptr,          step.made.width, layer.pixel_bytes, layer.channels, layer.type,
              layer.activation, nullptr};
  const bool spills_into_margin = layer.op == Op::Image || layer.compact;
  step.fills_margins = layer.margin > 0 && (!layer.streamed || spills_into_margin);
  if (layer.streamed && layer.margin > 0)
    for (int slot = 0; slot < step.made.slots; ++slot)
      fill_margins(layer, step.made.first_slot + slot * step.made.pitch, step.made.width);
  if (layer.op == Op::Image || layer.op == Op::Mix) return;

  const Layer& input = layer_at(layer.input());
  const Window &down = layer.down, &across = layer.across;
  const uint8_t* weights = layer.parts[0].terms[0].weights.data();
  step.input = rows_of(layer.input(), 0);
  step.source = input.streamed ? &steps_[size_t(layer.input())].made : &step.input;
  step.blank = nullptr;
  step.out.constants = layer.parts[0].constants.data();
  step.conv = {taps_,     down.size * layer.taps_per_row,    layer.runs,
               layer.run, input.pixel_bytes * across.stride, weights};
  step.depthwise = {taps_,           down.size,         across.size, across.stride,
                    across.dilation, input.pixel_bytes, weights};
  if (layer.paired) {
    step.depthwise.stride = 2;
    step.out.width = (step.out.width + 1) / 2;
    step.out.step *= 2;
    step.out.channels = kBlock;
  }
}

template <bool Timed>
void Band::advance(Step& step, int end_row) {
  const Layer& layer = *step.layer;
  Rows& made = step.made;
  for (int y = made.next_row; y < end_row; made.next_row = ++y) {
    if (&step != first_step_) {
      Step& before = (&step)[-1];
      advance<Timed>(
          before, std::min(top_of_window(layer.down, y) + layer.down.extent(), before.made.height));
    }
    const Stopwatch stopwatch(Timed ? &seconds[size_t(&step - steps_.data())] : nullptr);
    step.out.data = made.first_slot + made.next_slot * made.pitch;
    if (layer.op == Op::Conv || layer.op == Op::Depthwise)
      convolve(step, y);
    else if (layer.op == Op::MaxPool)
      pool(step, y);
    else if (layer.op == Op::Mix)
      mix(step, y);
    else
      read_image(step, y);
    if (step.fills_margins) fill_margins(layer, step.out.data, made.width);
    if (++made.next_slot == made.slots) made.next_slot = 0;
  }
}

void Band::read_image(const Step& step, int y) {
  const OutputRow& out = step.out;
  if (out.type == Type::Byte) {
    frame_.source->read(y, out.data, index_);
    if (kernels_.byte_flip) kernels_.flip_bytes(out.data, 3 * out.width);
  } else {
    frame_.source->read(y, bytes_of_image_.data(), index_);
    kernels_.normalize(bytes_of_image_.data(), out.width, frame_.normalization,
                       reinterpret_cast<float*>(out.data));
  }
}

const uint8_t* Band::blank_row(Step& step) {
  if (step.blank) return step.blank;
  const Layer& input = layer_at(step.layer->input());
  const Map& map = layout_.maps[size_t(step.layer->input())];
  uint8_t* row =
      scratch_.data() + layout_.maps[size_t(&step - steps_.data())].blank_offset + map.lead;
  fill_blank(input, row - input.margin * input.pixel_bytes, map.width + 2 * input.margin);
  return step.blank = row;
}

inline void Band::convolve(Step& step, int y) {
  const Layer& layer = *step.layer;
  const Rows source = *step.source;
  const Window down = layer.down;
  const int pixel = step.depthwise.pixel_step, taps_per_row = layer.taps_per_row;
  const ptrdiff_t left = layer.across.before * pixel, tap_step = layer.across.dilation * pixel;
  const uint8_t** tap = taps_;
  for (int i = 0, row = top_of_window(down, y); i < down.size; ++i, row += down.dilation) {
    const uint8_t* window =
        (row >= 0 && row < source.height ? source.at(row) : blank_row(step)) - left;
    *tap++ = window;
    for (int j = 1; j < taps_per_row; ++j) *tap++ = window + j * tap_step;
  }
  layer.op == Op::Conv ? kernels_.conv(step.conv, step.out)
                       : kernels_.depthwise(step.depthwise, step.out);
}

void Band::pool(const Step& step, int y) {
  const Window &down = step.layer->down, &across = step.layer->across;
  const Rows& source = *step.source;
  const int top = top_of_window(down, y);
  int count = 0;
  for (int row = std::max(top, 0); row < std::min(top + down.size, source.height); ++row)
    taps_[count++] = source.at(row);
  kernels_.max_pool({taps_, count, source.width, step.depthwise.pixel_step, across.size,
                     across.stride, across.before},
                    step.out);
}

void Band::mix(const Step& step, int y) {
  const Layer& layer = *step.layer;
  OutputRow out = step.out;
  // Later layers multiply the padding channels by zero, so those must hold numbers.
  if (layer.channels % kBlock && (layer.channels - layer.parts.back().channels) % kBlock)
    std::memset(out.data, 0, size_t(out.width) * size_t(out.step));
  for (const Part& part : layer.parts) {
    MixArgs args{};
    for (const Term& term : part.terms) {
      const Layer& input = layer_at(term.input);
      const Rows rows = input.streamed ? steps_[size_t(term.input)].made : rows_of(term.input, 0);
      const int row = term.upsampled ? int(int64_t{y} * rows.height / step.made.height) : y;
      args.terms[args.term_count++] = {rows.at(row), rows.width, input.pixel_bytes, input.type,
                                       term.weights.data()};
    }
    out.channels = part.channels;
    out.constants = part.constants.data();
    kernels_.mix(args, out);
    out.data += part.channels * element_size(layer.type);
  }
}

}  // namespace es
