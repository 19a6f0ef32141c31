// Runs a program at any input size. It owns the memory and the threads, and serves one caller at
// a time. Threads split each chain of layers into bands of rows.
#pragma once

#include "engine/runtime/maps.h"
#include "engine/runtime/step.h"
#include "engine/runtime/thread_pool.h"

namespace es {

// One output of a network. Steps are in bytes.
struct OutputMap {
  const uint8_t* data;
  int width, height, channels;
  ptrdiff_t row_step, pixel_step, channel_step;
  Type type;
  const float* scales;  // for each channel; null means 1

  float at(int y, int x, int channel) const {
    const uint8_t* where = data + y * row_step + x * pixel_step + channel * channel_step;
    if (type == Type::Float) return *reinterpret_cast<const float*>(where);
    return float(*reinterpret_cast<const int16_t*>(where)) * scales[channel];
  }
};

struct LayerCost {
  double seconds = 0, products = 0;
};

class Executor {
 public:
  Executor(const Program&, int threads);

  void run(RowSource&, int width, int height, const Normalization&);
  OutputMap output(int index) const;
  // Computes these rows of a deferred output. Other outputs are already whole.
  void complete(int output, int first_row, int end_row);

  // While it is set, each layer's work is added to it.
  void record_costs(std::vector<LayerCost>*);

 private:
  // What one thread works with.
  struct Band {
    Buffer scratch;
    std::vector<Step> steps;  // for each layer
  };

  void run_chain(const Chain&, int first_row, int end_row);
  void run_band(int band, const Chain&, int first_row, int end_row);
  Step& locate(Band&, int layer, int first_row) const;

  const Program& program_;
  MapLayout layout_;
  Buffer storage_;
  ThreadPool pool_;
  std::vector<Band> bands_;
  Frame frame_{};
  std::vector<LayerCost>* costs_ = nullptr;
};

}  // namespace es
