// What an operator's runner sees.
#pragma once

#include "engine/layer.h"

namespace es {

// The network's input, as rows of BGR bytes.
class RowSource {
 public:
  // May write kRowSlack bytes past the row. Different bands read at the same time.
  virtual void read(int y, uint8_t* bgr, int band) = 0;

 protected:
  ~RowSource() = default;
};

// What all the bands of one pass share.
struct Frame {
  RowSource* source;
  Normalization normalization;
};

// A layer and its map, as one band sees them. Rows are short, so this is worked out once a chain.
struct Step {
  const Layer* layer;
  uint8_t* first_slot;
  ptrdiff_t pitch;
  int width, height, slots;  // a whole map is a ring that never wraps
  int span, next_row, next_slot;

  OutputRow out;
  const Step *steps, *source;  // all the layers', and its first input's
  Step* before;                // in its chain, or null
  const Frame* frame;
  int band;
  uint8_t* workspace;
  bool workspace_filled, fills_margins;
  bool gapless;    // its map and all that it reads
  double seconds;  // since its cost was last recorded

  // Counting back from the row being made avoids a division.
  uint8_t* row(int y) const {
    const int slot = next_slot - (next_row - y);
    return first_slot + (slot < 0 ? slot + slots : slot) * pitch;
  }

  // For work on single pixels: calls visit(y, OutputRow) as few times as the gaps allow.
  template <class Visit>
  void each_run(int y, int rows, Visit visit) const {
    const int at_once = gapless ? rows : 1;
    OutputRow run = out;
    run.width *= at_once;
    for (const int end = y + rows; y < end; y += at_once, run.data += pitch) visit(y, run);
  }

  // The same without a kernel: calls visit(from, to) for each pixel, whose padding is zeroed.
  template <class Visit>
  void each_float_pixel(int first_row, int rows, Visit visit) const {
    each_run(first_row, rows, [&](int y, OutputRow run) {
      const uint8_t* from = source->row(y);
      for (; run.width--; from += source->layer->pixel_bytes, run.data += run.step) {
        if (run.channels % kBlock) std::memset(run.data + run.step - 4 * kBlock, 0, 4 * kBlock);
        visit(reinterpret_cast<const float*>(from), reinterpret_cast<float*>(run.data));
      }
    });
  }
};

}  // namespace es
