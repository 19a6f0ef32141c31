// Runs a chain of layers over a band of rows, on one thread. Each layer makes a row just before
// the next one needs it, so the maps inside a chain stay in cache.
#pragma once

#include "engine/maps.h"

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
  struct Progress {
    int next_row, next_slot;
    bool blank_ready;
  };

  void advance(int layer, int end_row);
  void make_row(int layer, int y);
  void read_image(int y, uint8_t* to);
  void convolve(int layer, int y, const OutputRow&);
  void pool(int layer, int y, const OutputRow&);
  void mix(int layer, int y, OutputRow);
  const uint8_t* padded_input_row(int layer, int y);
  uint8_t* row(int layer, int y) const;

  const Layer& layer_at(int index) const { return layout_.program.layers[size_t(index)]; }
  const Map& map_at(int index) const { return layout_.maps[size_t(index)]; }

  const MapLayout& layout_;
  const Kernels& kernels_;
  int index_;
  Buffer scratch_, bytes_of_image_;
  std::vector<Progress> progress_;
  Frame frame_{};
  int first_layer_ = 0;
};

}  // namespace es
