// A network in one precision, validated and packed for one instruction set. It never changes, so
// any number of executors may share it.
#pragma once

#include "engine/layer.h"

namespace es {

// Layers first to last, all streamed but the last.
struct Chain {
  int first, last;
  bool makes_spans;  // all its layers can
  size_t slot = 0;   // the storage of its last map, shared with maps of other lifetimes
};

struct Output {
  int layer;
  std::vector<float> scales;  // real value = stored value x scale
};

class Program {
 public:
  Program(Reader, const Kernels&);

  int size() const { return int(layers_.size()); }
  const Layer& operator[](int index) const { return *layers_[size_t(index)]; }

  std::vector<Chain> chains;
  std::vector<Output> outputs;

 private:
  void link_layers();
  void close_gaps();
  void assign_slots();

  Layers layers_;
};

}  // namespace es
