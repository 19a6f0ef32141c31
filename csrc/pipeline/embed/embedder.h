// From a crop to its embedding, over any back end. It serves one caller at a time, and allocates
// only while its buffers are still growing.
#pragma once

#include "pipeline/detect/detector.h"
#include "pipeline/image/crop.h"

namespace es {

class Embedder {
 public:
  // Without a network, the model's own program runs.
  Embedder(std::shared_ptr<const Model>, int threads, std::unique_ptr<Network> = {});

  // The embedding has unit length, and is valid until the next call.
  const std::vector<float>& embed(const Image&, Profile* = nullptr);

 private:
  std::shared_ptr<const Model> model_;
  std::vector<float> embedding_;
  std::unique_ptr<Network> network_;
  Crop crop_;
};

}  // namespace es
