// Compiled once for each instruction set, with ES_ISA naming its namespace. Nothing here may call
// an inline function from outside that namespace: the linker could hand this copy to a CPU that
// cannot run it.
#include "kernels/attention.h"
#include "kernels/boxes.h"
#include "kernels/burn.h"
#include "kernels/clipped_depthwise.h"
#include "kernels/colour.h"
#include "kernels/conv.h"
#include "kernels/depthwise.h"
#include "kernels/linear.h"
#include "kernels/mix.h"
#include "kernels/norm.h"
#include "kernels/pool.h"
#include "kernels/resize.h"

namespace es::ES_ISA {

extern const Kernels kKernels;
const Kernels kKernels = {
    ES_ISA_NAME,
    kFastIntegers,
    ByteDot::kLongestRun,
    kWeightOrder,
    kByteFlip,
    conv,
    depthwise,
    max_pool,
    mix,
    linear,
    norm,
    clipped_depthwise<>,
    attention,
    reorder,
    gather,
    resize,
    flip_bytes,
    normalize,
    normalize_planar,
    decode_boxes,
    overlaps,
    burn,
};

}  // namespace es::ES_ISA
