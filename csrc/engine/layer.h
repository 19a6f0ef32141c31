// An operator is a kind of layer. Each is a file in ops/ that defines a Layer and its row of the
// operator table: the constructor is its reader, size() its shape rule, and run() its runner.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "engine/format/packing.h"

namespace es {

class Layer;
class LayerReader;
struct Step;
using Layers = std::vector<std::unique_ptr<Layer>>;

enum Trait : unsigned {
  kMakesSpans = 1 << 0,     // takes several short rows in one call, not only one
  kMakesWholeMap = 1 << 1,  // makes all its rows in one call
  kReadsWholeMap = 1 << 2,  // so its input cannot be streamed
  kReadsMargins = 1 << 3,   // its padding must be stored beside its input's rows
  kNeedsGapless = 1 << 4,   // no reader may need margins of its map or of its inputs
  kRectifies = 1 << 5,      // may end in Clamp or Leaky
  kHasGelu = 1 << 6,
};

struct Operator {
  int id;  // in bundles, so it never changes
  const char* name;
  unsigned traits;
  std::unique_ptr<Layer> (*read)(LayerReader&);
};

// A window along one axis.
struct Window {
  int size = 1, stride = 1, dilation = 1, before = 0, after = 0;
  bool rounds_up = false;  // a partial last window counts

  int extent() const { return (size - 1) * dilation + 1; }
  int start(int output) const { return output * stride - before; }
  int output_length(int input) const {
    const int room = input + before + after - extent() + (rounds_up ? stride - 1 : 0);
    return room < 0 ? 0 : room / stride + (start(room / stride) < input);
  }
};

struct Size {
  int width = 0, height = 0;

  bool operator==(Size other) const { return width == other.width && height == other.height; }
};

// A layer's result at one input size, and where it is stored.
struct Map : Size {
  size_t lead = 0;   // bytes before a row's first pixel
  size_t pitch = 0;  // bytes from one row to the next
  int rows = 0;      // stored rows: all of them, or a ring
  int span = 1;      // rows that are made in one call
  // A whole map lies in the shared storage. A ring, and the layer's workspace, lie in each band's.
  size_t offset = 0, workspace_offset = 0;
};

// What a shape rule throws at an input size that does not suit it.
struct Misfit {
  const char* why;
};
constexpr Misfit kSizesDiffer{"maps of different sizes meet; raise `align` in its manifest"};
constexpr Misfit kOtherSize{"it was compiled for another size"};

// Layer i makes map i. It never changes once its program is read.
class Layer {
 public:
  explicit Layer(LayerReader&);
  virtual ~Layer() = default;

  // Unless overridden: the windows slid over the inputs, which are all of one size.
  virtual Size size(const Map* maps) const {
    const Size input = maps[inputs[0]];
    for (const int other : inputs)
      if (!(input == maps[other])) throw kSizesDiffer;
    return {across.output_length(input.width), down.output_length(input.height)};
  }
  virtual size_t workspace_bytes(const Map* /*maps*/) const { return 0; }
  // Makes rows from y on, at step.out.data. Only spans and whole maps have more than one.
  virtual void run(Step&, int y, int rows) const = 0;

  bool has(unsigned traits) const { return op.traits & traits; }
  void fill_blank(uint8_t* to, int pixels) const {
    const size_t bytes = size_t(pixels) * blank.size();
    if (type != Type::Byte) {
      std::memset(to, 0, bytes);
    } else if (pixels > 0) {
      std::memcpy(to, blank.data(), blank.size());
      for (size_t done = blank.size(); done < bytes; done *= 2)
        std::memcpy(to + done, to, std::min(done, bytes - done));
    }
  }

  const Operator& op;
  const Kernels& kernels;
  Type type;
  Activation activation;
  bool streamed;  // only the next layer reads it, so a few rows are enough
  bool deferred;  // its rows are computed when asked for
  std::vector<int> inputs;
  Window down, across;
  Buffer weights, constants;  // packed for the kernel; see OutputRow
  double products_per_pixel = 0;
  Type factor_type;  // of the numbers that it multiplies

  // How its map is stored.
  int channels = 0, pixel_bytes = 0;
  std::vector<uint8_t> blank;  // one pixel of padding
  bool compact = false;        // pixels are less than a block, so writes spill into the next
  bool has_peaks = false;      // see NormMode::Peak
  bool gapless = false;        // its rows follow each other directly, so a span is one long row
  int margin = 0;              // pixels of padding that readers need on either side of a row
};

}  // namespace es
