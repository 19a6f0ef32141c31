// A network in one precision, validated and packed for one instruction set. It never changes, so
// any number of executors may share it.
#pragma once

#include <vector>

#include "engine/packing.h"

namespace es {

enum class Op : int32_t { Image, Conv, Depthwise, MaxPool, Mix };

// A window along one axis.
struct Window {
  int size = 1, stride = 1, dilation = 1, before = 0, after = 0;

  int extent() const { return (size - 1) * dilation + 1; }
};

struct Term {
  int input = 0;
  bool upsampled = false;
  Buffer weights;
};

// A run of output channels. Only a Mix has several parts, or a part with two terms.
struct Part {
  int channels = 0;
  std::vector<Term> terms;
  Buffer constants;
};

// Layer i makes map i.
struct Layer {
  Op op = Op::Image;
  Type type = Type::Float;
  Activation activation = Activation::None;
  bool streamed = false;  // only the next layer reads it, so a few rows are enough
  bool deferred = false;  // its rows are computed when asked for
  Window down, across;
  bool rounds_up = false;                   // a pool that keeps a partial last window
  int like = 0, factor = 1;                 // a Mix is `factor` times as large as map `like`
  int taps_per_row = 1, run = 0, runs = 0;  // see ConvArgs
  std::vector<Part> parts;
  std::vector<uint8_t> blank;  // one pixel of padding, as it is stored

  int channels = 0, pixel_bytes = 0;
  // Integer maps of half a block are stored without padding, and a depthwise layer between two of
  // them takes pixels in pairs. Kernels still write whole blocks, which spill into the next pixel.
  bool compact = false, paired = false;
  int margin = 0;  // pixels of padding that readers need on either side of a row
  int slot = -1;   // the storage of a whole map, shared with maps that are no longer needed
  double products_per_pixel = 0;

  int input() const { return parts[0].terms[0].input; }
};

// Layers first to last, all streamed but the last.
struct Chain {
  int first, last;
};

struct Output {
  int layer;
  std::vector<float> scales;  // real value = stored value x scale
};

struct Program {
  Program(Reader reader, const Kernels& isa);

  const Kernels& kernels;
  std::vector<Layer> layers;
  std::vector<Chain> chains;
  std::vector<Output> outputs;
  int slot_count = 0;

 private:
  void link_layers();
  void assign_slots();
};

}  // namespace es
