#include "engine/runtime/maps.h"

#include <numeric>

namespace es {

MapLayout::MapLayout(const Program& source)
    : program(source), maps(size_t(source.size())), slot_offsets_(source.chains.size() + 1) {}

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

void MapLayout::resize(Size image) {
  if (shared_bytes > 0 && image == maps[0]) return;
  shared_bytes = 0;
  static_cast<Size&>(maps[0]) = image;
  std::fill(slot_offsets_.begin(), slot_offsets_.end(), 0);
  uint64_t most_scratch = 0;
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
      map.span = chain.makes_spans ? std::clamp(kSpanPixels / map.width, 1, map.height) : 1;
      if (layer.has(kMakesWholeMap)) map.span = map.height;
      map.rows = layer.streamed ? map.span - 1 + program[index + 1].down.extent() : map.height;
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
        slot_offsets_[chain.slot + 1] = std::max(slot_offsets_[chain.slot + 1], bytes);
      }
    }
    for (int index = chain.first; index < chain.last; ++index)
      if (is_passing(index)) maps[index].offset = size_t(scratch + index % 2 * passing_bytes);
    most_scratch = std::max(most_scratch, scratch + 2 * passing_bytes);
  }
  std::partial_sum(slot_offsets_.begin(), slot_offsets_.end(), slot_offsets_.begin());
  const uint64_t allowed = (64 << 20) + uint64_t{1024} * image.width * image.height;
  if (slot_offsets_.back() + most_scratch > std::min<uint64_t>(allowed, SIZE_MAX / 4))
    throw Error(Fault::Model, "the network needs too much memory at this size");
  for (const Chain& chain : program.chains)
    maps[chain.last].offset = size_t(slot_offsets_[chain.slot]);
  scratch_bytes = size_t(most_scratch);
  shared_bytes = size_t(slot_offsets_.back());
}

}  // namespace es
