// Runs a chain of layers over a band of rows, on one thread. Each layer makes a row just before
// the next one needs it, so the maps inside a chain stay in cache.
#pragma once

#include "engine/runtime/maps.h"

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
  uint8_t* storage;
  bool timed;
};

class Band {
 public:
  Band(const MapLayout&, int index);

  void fit();
  void run(const Frame&, const Chain&, int first_row, int end_row);

  std::vector<double> seconds;  // for each layer, summed over timed frames

 private:
  // A map as this band sees it. A whole map is a ring that never wraps.
  struct Rows {
    uint8_t* first_slot;
    ptrdiff_t pitch;
    int width, height, slots;
    int next_row, next_slot;

    // Counting back from the row being made avoids a division.
    uint8_t* at(int y) const {
      const int slot = next_slot - (next_row - y);
      return first_slot + (slot < 0 ? slot + slots : slot) * pitch;
    }
  };

  // All that a layer needs for its next row. Rows are short, so this is worked out once a chain.
  struct Step {
    const Layer* layer;
    Rows made, input;    // `input` is its first term's, unless that is streamed
    const Rows* source;  // that term's rows
    const uint8_t* blank;
    OutputRow out;
    ConvArgs conv;
    DepthwiseArgs depthwise;
    bool fills_margins;
  };

  void run_spans(const Chain&, int first_row, int end_row);
  Rows rows_of(int layer, int first_row) const;
  void prepare(int layer, int first_row);
  template <bool Timed>
  void advance(Step&, int end_row);
  void read_image(const Step&, int y);
  void convolve(Step&, int y);
  const uint8_t* blank_row(Step&);
  void pool(const Step&, int y);
  void mix(const Step&, int y);

  const Layer& layer_at(int index) const { return layout_.program.layers[size_t(index)]; }

  const MapLayout& layout_;
  const Kernels& kernels_;
  int index_;
  Buffer scratch_, bytes_of_image_;
  std::vector<Step> steps_;
  const uint8_t* taps_[kMaxWindow * kMaxWindow] = {};
  Frame frame_{};
  const Step* first_step_ = nullptr;
};

}  // namespace es
