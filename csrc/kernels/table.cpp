// Compiled once for each instruction set, with ES_ISA naming its namespace. Nothing here may call
// an inline function from outside that namespace: the linker could hand this copy to a CPU that
// cannot run it.
#include "all_kernels.h"  // CMake writes it: every header in this folder

namespace es::ES_ISA {

extern const Kernels kKernels;
#define ES_ENTRY(name, Args) name,
// clang-format off
const Kernels kKernels = {
    ES_ISA_NAME, kFastIntegers, ByteDot::kLongestRun, kWeightOrder, kByteFlip,
    ES_LAYER_KERNELS(ES_ENTRY)
    reorder, gather, resize, flip_bytes, normalize, normalize_planar,
    decode_boxes, overlaps, burn,
};
// clang-format on

}  // namespace es::ES_ISA
