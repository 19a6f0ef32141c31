// The sizes and the storage of a program's feature maps, for one input size.
#pragma once

#include <algorithm>
#include <vector>

#include "engine/format/program.h"

namespace es {

struct Map {
  int width = 0, height = 0;
  size_t lead = 0;   // bytes before a row's first pixel
  size_t pitch = 0;  // bytes from one row to the next
  int rows = 0;      // stored rows: all of them, a ring, or a span

  int span_rows() const { return std::clamp(kSpanPixels / width, 1, height); }
  // A whole map lies in the shared storage. A ring, and the row of padding that a layer reads
  // above and below its input, lie in each band's scratch.
  size_t offset = 0, blank_offset = 0;
};

struct MapLayout {
  explicit MapLayout(const Program&);
  void resize(int width, int height);

  const Program& program;
  std::vector<Map> maps;
  size_t shared_bytes = 0, scratch_bytes = 0;

 private:
  void set_size(int index);
  bool is_passing(size_t index) const;

  std::vector<size_t> slot_offsets_;
};

}  // namespace es
