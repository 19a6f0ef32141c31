// A network in one precision, validated and packed for one instruction set. It never changes, so
// any number of executors may share it.
#pragma once

#include <vector>

#include "engine/ops/packing.h"

namespace es {

enum class Op : int32_t {
  // These make one row at a time.
  Image,
  Conv,
  Depthwise,
  MaxPool,
  Mix,
  // These make a span of several rows; see spans.h.
  Linear,
  Norm,
  Slice,   // some of the channels
  Offset,  // adds a table with a value for each pixel and channel
  ClippedDepthwise,
  Attention,
  Average,  // of all pixels
};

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

// A run of output channels. Only a Mix has several parts. A Linear's second term is its addend.
struct Part {
  int channels = 0;
  std::vector<Term> terms;
  Buffer constants;
};

// Each belongs to one operator.
struct SpanOptions {
  int fraction_bits = 0, first_channel = 0, table_pixels = 0, window = 0, heads = 0;
  NormMode mode = NormMode::Plain;
  float epsilon = 0;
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
  bool gapless = false;  // its rows follow each other directly, so a span is one long row
  SpanOptions span;

  int input() const { return parts[0].terms[0].input; }
  bool makes_spans() const { return op >= Op::Linear; }
  bool reads_whole_map() const { return op >= Op::ClippedDepthwise; }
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
  void close_gaps();
  void assign_slots();
};

}  // namespace es
