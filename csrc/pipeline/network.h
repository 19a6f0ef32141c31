// What the pipeline needs of a back end, and the two ways to provide it.
#pragma once

#include "engine/runtime/executor.h"
#include "pipeline/model.h"

namespace es {

class Network {
 public:
  virtual ~Network() = default;

  // The maps are valid until the next run.
  virtual const std::vector<OutputMap>& run(RowSource&, int width, int height) = 0;
  // Must be called before reading rows of an output that holds no scores.
  virtual void complete(int /*output*/, int /*first_row*/, int /*end_row*/) {}
  // While it is set, the work of each layer is added to it. Layer 0 prepares the image.
  virtual void record_costs(std::vector<LayerCost>*) = 0;
};

class NativeNetwork final : public Network {
 public:
  NativeNetwork(const Model&, int threads);

  const std::vector<OutputMap>& run(RowSource&, int width, int height) override;
  void complete(int output, int first_row, int end_row) override;
  void record_costs(std::vector<LayerCost>* costs) override { executor_.record_costs(costs); }

 private:
  const Model& model_;
  Executor executor_;
  std::vector<OutputMap> outputs_;
};

// Hands another runtime its input as three planes of normalised floats.
class ForeignNetwork : public Network {
 public:
  explicit ForeignNetwork(const Model& model) : model_(model) {}

  const std::vector<OutputMap>& run(RowSource&, int width, int height) final;
  void record_costs(std::vector<LayerCost>*) final;

 protected:
  virtual void infer(float* planes, int width, int height, std::vector<OutputMap>& outputs) = 0;

 private:
  void prepare(RowSource&, int width, int height);

  const Model& model_;
  Buffer planes_, bgr_;
  std::vector<OutputMap> outputs_;
  std::vector<LayerCost>* costs_ = nullptr;
};

}  // namespace es
