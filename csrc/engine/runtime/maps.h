// The sizes and the storage of a program's feature maps, for one input size.
#pragma once

#include "engine/format/program.h"

namespace es {

struct MapLayout {
  explicit MapLayout(const Program&);
  void resize(Size image);

  const Program& program;
  std::vector<Map> maps;
  size_t shared_bytes = 0, scratch_bytes = 0;

 private:
  void set_size(int index);
  bool is_passing(int index) const;

  std::vector<uint64_t> slot_offsets_;
};

}  // namespace es
