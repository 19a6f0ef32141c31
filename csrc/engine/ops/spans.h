// Runs the layers that work on spans of pixels. Their maps are small, so a span is several rows.
#pragma once

#include "engine/runtime/maps.h"

namespace es {

// Makes `rows` rows of a layer from row y on. A streamed map holds just those, in `scratch`.
void run_span(const MapLayout&, uint8_t* storage, uint8_t* scratch, int layer, int y, int rows);

}  // namespace es
