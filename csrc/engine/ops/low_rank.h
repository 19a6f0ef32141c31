// Two linear layers with a narrow waist, on their own. Rows go through both a span at a time, so
// the waist never leaves the cache. It never changes, so any number of threads may call it.
#pragma once

#include "engine/format/packing.h"

namespace es {

class LowRankLinear {
 public:
  // Weights are [output][input]: floats, or signed bytes with a scale for each output.
  struct Factor {
    int inputs, outputs;
    std::string_view weights;
    const float *scales, *bias;  // either may be null
    int run;                     // see pack_dense
  };

  LowRankLinear(const Kernels&, const Factor& down, const Factor& up);

  int inputs() const { return down_.inputs; }
  int outputs() const { return up_.outputs; }
  void apply(const float* input, size_t rows, float* output) const;

 private:
  struct Packed {
    Packed(const Kernels&, const Factor&);

    int inputs, outputs;
    bool integers;
    Buffer blocks, gains, offsets;
    DenseWeights dense;
  };

  void apply(const Packed&, const float* input, int rows, uint8_t* bytes, float* output) const;

  const Kernels& kernels_;
  Packed down_, up_;
};

}  // namespace es
