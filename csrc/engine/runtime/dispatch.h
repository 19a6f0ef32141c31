#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace es {

// The instruction sets that this build has and this CPU runs, fastest first.
const std::vector<const Kernels*>& runnable_kernels();

// The set that EDGESIGHT_ISA names, or else the fastest.
const Kernels& selected_kernels();

}  // namespace es
