#pragma once

#include "engine/program.h"

namespace es {

// Reads the layer that follows `earlier`, checks it against them, and packs its weights.
Layer read_layer(Reader&, const std::vector<Layer>& earlier, const Kernels&);

}  // namespace es
