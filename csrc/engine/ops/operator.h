// What an operator's file needs; see engine/layer.h.
#pragma once

#include "engine/format/layer_reader.h"
#include "engine/runtime/step.h"

namespace es {

template <class Kind>
std::unique_ptr<Layer> read_as(LayerReader& reader) {
  return std::make_unique<Kind>(reader);
}

}  // namespace es
