#include "engine/band.h"

#include <algorithm>

#include "engine/stopwatch.h"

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
  if (layer.margin == 0) return;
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
      progress_(layout.maps.size()) {}

void Band::fit() {
  scratch_.fit(layout_.scratch_bytes);
  bytes_of_image_.fit(size_t(map_at(0).width) * 3 + kRowSlack);
}

void Band::run(const Frame& frame, const Chain& chain, int first_row, int end_row) {
  frame_ = frame;
  first_layer_ = chain.first;
  for (int index = chain.last; index >= chain.first; --index) {
    const Layer& layer = layer_at(index);
    progress_[size_t(index)] = {first_row, 0, false};
    if (layer.streamed && layer.margin > 0)
      for (int back = 0; back < map_at(index).rows; ++back)
        fill_margins(layer, row(index, first_row - back), map_at(index).width);
    first_row = std::max(top_of_window(layer.down, first_row), 0);
  }
  advance(chain.last, end_row);
}

void Band::advance(int index, int end_row) {
  const Window& window = layer_at(index).down;
  Progress& progress = progress_[size_t(index)];
  for (int& y = progress.next_row; y < end_row; ++y) {
    if (index > first_layer_)
      advance(index - 1,
              std::min(top_of_window(window, y) + window.extent(), map_at(index - 1).height));
    const Stopwatch stopwatch(frame_.timed ? &seconds[size_t(index)] : nullptr);
    make_row(index, y);
    if (++progress.next_slot == map_at(index).rows) progress.next_slot = 0;
  }
}

uint8_t* Band::row(int index, int y) const {
  const Map& map = map_at(index);
  if (!layer_at(index).streamed)
    return frame_.storage + map.offset + size_t(y) * map.pitch + map.lead;
  // Counting back from the row being made avoids a division.
  const Progress& progress = progress_[size_t(index)];
  int slot = progress.next_slot - (progress.next_row - y);
  if (slot < 0) slot += map.rows;
  return scratch_.data() + map.offset + size_t(slot) * map.pitch + map.lead;
}

void Band::make_row(int index, int y) {
  const Layer& layer = layer_at(index);
  OutputRow out{row(index, y),  map_at(index).width, layer.pixel_bytes,
                layer.channels, layer.type,          layer.activation,
                nullptr};
  if (layer.op == Op::Image) {
    read_image(y, out.data);
  } else if (layer.op == Op::MaxPool) {
    pool(index, y, out);
  } else if (layer.op == Op::Mix) {
    mix(index, y, out);
  } else {
    out.constants = layer.parts[0].constants.data();
    convolve(index, y, out);
  }
  const bool spills_into_margin = layer.op == Op::Image || layer.compact;
  if (!layer.streamed || spills_into_margin) fill_margins(layer, out.data, out.width);
}

void Band::read_image(int y, uint8_t* to) {
  const int width = map_at(0).width;
  if (layer_at(0).type == Type::Byte) {
    frame_.source->read(y, to, index_);
    if (kernels_.byte_flip) kernels_.flip_bytes(to, 3 * width);
  } else {
    frame_.source->read(y, bytes_of_image_.data(), index_);
    kernels_.normalize(bytes_of_image_.data(), width, frame_.normalization,
                       reinterpret_cast<float*>(to));
  }
}

const uint8_t* Band::padded_input_row(int index, int y) {
  const int input = layer_at(index).input();
  const Map& map = map_at(input);
  if (y >= 0 && y < map.height) return row(input, y);
  uint8_t* blank = scratch_.data() + map_at(index).blank_offset + map.lead;
  if (!progress_[size_t(index)].blank_ready) {
    const Layer& source = layer_at(input);
    fill_blank(source, blank - source.margin * source.pixel_bytes, map.width + 2 * source.margin);
    progress_[size_t(index)].blank_ready = true;
  }
  return blank;
}

void Band::convolve(int index, int y, const OutputRow& out) {
  const Layer& layer = layer_at(index);
  const Window &down = layer.down, &across = layer.across;
  const int step = layer_at(layer.input()).pixel_bytes;
  const uint8_t* weights = layer.parts[0].terms[0].weights.data();
  const uint8_t* taps[kMaxWindow * kMaxWindow];
  int count = 0;
  for (int i = 0; i < down.size; ++i) {
    const uint8_t* window =
        padded_input_row(index, top_of_window(down, y) + i * down.dilation) - across.before * step;
    for (int j = 0; j < layer.taps_per_row; ++j)
      taps[count++] = window + j * across.dilation * step;
  }
  if (layer.op == Op::Conv)
    return kernels_.conv({taps, count, layer.runs, layer.run, step * across.stride, weights}, out);
  DepthwiseArgs args{taps, down.size, across.size, across.stride, across.dilation, step, weights};
  if (!layer.paired) return kernels_.depthwise(args, out);
  args.stride = 2;
  kernels_.depthwise(args, {out.data, (out.width + 1) / 2, 2 * out.step, kBlock, out.type,
                            out.activation, out.constants});
}

void Band::pool(int index, int y, const OutputRow& out) {
  const Layer& layer = layer_at(index);
  const Map& input = map_at(layer.input());
  const int top = top_of_window(layer.down, y);
  const uint8_t* rows[kMaxWindow];
  int count = 0;
  for (int i = std::max(top, 0); i < std::min(top + layer.down.size, input.height); ++i)
    rows[count++] = row(layer.input(), i);
  kernels_.max_pool({rows, count, input.width, layer_at(layer.input()).pixel_bytes,
                     layer.across.size, layer.across.stride, layer.across.before},
                    out);
}

void Band::mix(int index, int y, OutputRow out) {
  const Layer& layer = layer_at(index);
  // Later layers multiply the padding channels by zero, so those must hold numbers.
  if (layer.channels % kBlock && (layer.channels - layer.parts.back().channels) % kBlock)
    std::memset(out.data, 0, size_t(out.width) * size_t(out.step));
  for (const Part& part : layer.parts) {
    MixArgs args{};
    for (const Term& term : part.terms) {
      const Layer& input = layer_at(term.input);
      const Map& map = map_at(term.input);
      const int source_y = term.upsampled ? int(int64_t{y} * map.height / map_at(index).height) : y;
      args.terms[args.term_count++] = {row(term.input, source_y), map.width, input.pixel_bytes,
                                       input.type, term.weights.data()};
    }
    out.channels = part.channels;
    out.constants = part.constants.data();
    kernels_.mix(args, out);
    out.data += part.channels * element_size(layer.type);
  }
}

}  // namespace es
