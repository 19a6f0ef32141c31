#include "engine/runtime/maps.h"

#include <algorithm>

namespace es {
namespace {

int output_length(const Window& window, int input, bool rounds_up) {
  const int room = input + window.before + window.after - window.extent();
  const int slack = rounds_up ? window.stride - 1 : 0;
  if (room + slack < 0) return 0;
  const int steps = (room + slack) / window.stride;
  return steps * window.stride >= input + window.before ? steps : steps + 1;
}

// Other maps have it in every row.
uint64_t with_slack(const Layer& layer, uint64_t bytes) {
  return layer.gapless ? round_up<uint64_t>(bytes + kRowSlack, kCacheLine) : bytes;
}

}  // namespace

MapLayout::MapLayout(const Program& source)
    : program(source), maps(source.layers.size()), slot_offsets_(size_t(source.slot_count) + 1) {}

void MapLayout::set_size(int index) {
  const Layer& layer = program.layers[size_t(index)];
  Map& map = maps[size_t(index)];
  const auto refuse = [&](const char* why) {
    throw Error(Fault::Model, "the network cannot run at " + std::to_string(maps[0].width) + "x" +
                                  std::to_string(maps[0].height) + ": " + why);
  };
  if (layer.op == Op::Average) {
    map.width = map.height = 1;
  } else if (layer.op == Op::Mix || layer.makes_spans()) {
    const Map& like = maps[size_t(layer.op == Op::Mix ? layer.like : layer.input())];
    map.width = like.width * layer.factor;
    map.height = like.height * layer.factor;
    if ((layer.op == Op::Offset && int64_t{map.width} * map.height != layer.span.table_pixels) ||
        (layer.op == Op::ClippedDepthwise && map.width % 4 != 0))
      refuse("it was compiled for another size");
    for (const Part& part : layer.parts)
      for (const Term& term : part.terms) {
        const Map& input = maps[size_t(term.input)];
        const bool same = input.width == map.width && input.height == map.height;
        const bool smaller = input.width <= map.width && input.height <= map.height;
        if (!(term.upsampled ? smaller : same))
          refuse("maps of different sizes meet; raise `align` in its manifest");
      }
  } else {
    const Map& input = maps[size_t(layer.input())];
    map.width = output_length(layer.across, input.width, layer.rounds_up);
    map.height = output_length(layer.down, input.height, layer.rounds_up);
  }
  if (map.width < 1 || map.height < 1) refuse("a map vanishes; raise `min_side` in its manifest");
  if (map.width > maps[0].width + 64 || map.height > maps[0].height + 64)
    refuse("a map is larger than the image");
}

// A span or a ring of one row is read as soon as it is written, so a chain needs only two.
bool MapLayout::is_passing(size_t index) const {
  const Layer& layer = program.layers[index];
  return layer.streamed && layer.margin == 0 && (maps[index].rows == 1 || layer.makes_spans());
}

void MapLayout::resize(int width, int height) {
  if (maps[0].width == width && maps[0].height == height && shared_bytes > 0) return;
  shared_bytes = 0;
  maps[0].width = width;
  maps[0].height = height;
  std::fill(slot_offsets_.begin(), slot_offsets_.end(), 0);
  uint64_t most_scratch = 0, all_maps = 0;
  for (const Chain& chain : program.chains) {
    uint64_t scratch = 0, passing_bytes = 0;
    for (size_t index = size_t(chain.first); index <= size_t(chain.last); ++index) {
      const Layer& layer = program.layers[index];
      Map& map = maps[index];
      if (index > 0) set_size(int(index));
      const size_t pixel = size_t(layer.pixel_bytes);
      map.lead = round_up(layer.margin * pixel, kCacheLine);
      map.pitch = map.lead + round_up((map.width + layer.margin) * pixel + kRowSlack, kCacheLine);
      if (layer.gapless) map.pitch = map.width * pixel;
      map.rows = !layer.streamed       ? map.height
                 : layer.makes_spans() ? map.span_rows()
                                       : program.layers[index + 1].down.extent();
      const uint64_t bytes = with_slack(layer, uint64_t{map.pitch} * uint64_t(map.rows));
      if (layer.op == Op::Conv || layer.op == Op::Depthwise) {
        map.blank_offset = size_t(scratch);
        const size_t input = size_t(layer.input());
        scratch += with_slack(program.layers[input], maps[input].pitch);
      }
      if (is_passing(index)) {
        passing_bytes = std::max(passing_bytes, bytes);
      } else if (layer.streamed) {
        map.offset = size_t(scratch);
        scratch += bytes;
      } else {
        size_t& slot_bytes = slot_offsets_[size_t(layer.slot) + 1];
        all_maps += std::max<uint64_t>(bytes, slot_bytes) - slot_bytes;
        slot_bytes = std::max(slot_bytes, size_t(bytes));
      }
    }
    for (size_t index = size_t(chain.first), turn = 0; index < size_t(chain.last); ++index) {
      turn =
          is_passing(index) && index > size_t(chain.first) && is_passing(index - 1) ? 1 - turn : 0;
      if (is_passing(index)) maps[index].offset = size_t(scratch + turn * passing_bytes);
    }
    most_scratch = std::max(most_scratch, scratch + 2 * passing_bytes);
  }
  const uint64_t allowed =
      std::min<uint64_t>((64 << 20) + uint64_t{1024} * width * height, SIZE_MAX / 4);
  if (all_maps + most_scratch > allowed)
    throw Error(Fault::Model, "the network needs too much memory at this size");

  for (size_t slot = 1; slot < slot_offsets_.size(); ++slot)
    slot_offsets_[slot] += slot_offsets_[slot - 1];
  for (const Chain& chain : program.chains)
    maps[size_t(chain.last)].offset =
        slot_offsets_[size_t(program.layers[size_t(chain.last)].slot)];
  scratch_bytes = size_t(most_scratch);
  shared_bytes = slot_offsets_.back();
}

}  // namespace es
