#include "engine/runtime/maps.h"

#include <algorithm>

namespace es {

MapLayout::MapLayout(const Program& source)
    : program(source), maps(size_t(source.size())), slot_offsets_(size_t(source.slot_count) + 1) {}

int MapLayout::rows_at_once(const Chain& chain, Size size) const {
  if (program[chain.last].has(kMakesWholeMap)) return size.height;
  return chain.makes_spans ? std::clamp(kSpanPixels / size.width, 1, size.height) : 1;
}

void MapLayout::set_size(int index) try {
  const Size size = static_cast<Size&>(maps[index]) = program[index].size(maps.data());
  if (size.width < 1 || size.height < 1)
    throw Misfit{"a map vanishes; raise `min_side` in its manifest"};
  if (size.width > maps[0].width + 64 || size.height > maps[0].height + 64)
    throw Misfit{"a map is larger than the image"};
} catch (const Misfit& misfit) {
  throw Error(Fault::Model, "the network cannot run at " + std::to_string(maps[0].width) + "x" +
                                std::to_string(maps[0].height) + ": " + misfit.why);
}

// Rows that no window needs again are read as soon as they are written, so a chain's maps of that
// kind take turns in two buffers.
bool MapLayout::is_passing(int index) const {
  const Layer& layer = program[index];
  return layer.streamed && layer.margin == 0 && program[index + 1].down.extent() == 1;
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
    for (int index = chain.first; index <= chain.last; ++index) {
      const Layer& layer = program[index];
      Map& map = maps[index];
      set_size(index);
      const size_t pixel = size_t(layer.pixel_bytes);
      map.lead = round_up(layer.margin * pixel, kCacheLine);
      map.pitch = map.lead + round_up((map.width + layer.margin) * pixel + kRowSlack, kCacheLine);
      if (layer.gapless) map.pitch = map.width * pixel;
      map.rows = layer.streamed ? rows_at_once(chain, map) - 1 + program[index + 1].down.extent()
                                : map.height;
      uint64_t bytes = uint64_t{map.pitch} * uint64_t(map.rows);
      if (layer.gapless) bytes = round_up<uint64_t>(bytes + kRowSlack, kCacheLine);
      map.workspace_offset = size_t(scratch);
      scratch += round_up(layer.workspace_bytes(maps.data()), kCacheLine);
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
    for (int index = chain.first, turn = 0; index < chain.last; ++index) {
      turn = is_passing(index) && index > chain.first && is_passing(index - 1) ? 1 - turn : 0;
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
    maps[chain.last].offset = slot_offsets_[program[chain.last].slot];
  scratch_bytes = size_t(most_scratch);
  shared_bytes = slot_offsets_.back();
}

}  // namespace es
