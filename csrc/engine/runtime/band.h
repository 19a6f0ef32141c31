// Runs a chain of layers over a band of rows, on one thread. Each layer makes its rows just before
// the next one needs them, so the maps inside a chain stay in cache.
#pragma once

#include "engine/runtime/maps.h"
#include "engine/runtime/step.h"

namespace es {

class Band {
 public:
  Band(const MapLayout&, int index);

  void fit() { scratch_.fit(layout_.scratch_bytes); }
  void run(const Frame&, const Chain&, int first_row, int end_row);

  std::vector<double> seconds;  // for each layer, summed over timed frames

 private:
  Step& locate(int layer, int first_row);
  void prepare(int layer, int first_row);
  template <bool Timed>
  void advance(Step&, int end_row);

  const MapLayout& layout_;
  int index_, rows_at_once_ = 1;
  Buffer scratch_;
  std::vector<Step> steps_;
  const Frame* frame_ = nullptr;
  const Step* first_step_ = nullptr;
};

}  // namespace es
