// Runs a program at any input size. It owns the memory and the threads, and serves one caller at
// a time.
#pragma once

#include "engine/runtime/band.h"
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
  void run_chain(const Chain&, int first_row, int end_row);

  const Program& program_;
  MapLayout layout_;
  Buffer storage_;
  std::vector<Band> bands_;
  ThreadPool pool_;
  Frame frame_{};
  std::vector<LayerCost>* costs_ = nullptr;
};

}  // namespace es
