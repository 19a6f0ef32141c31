// Runs a network on a whole image, stretched to a size, and hands back its raw outputs.
#pragma once

#include <memory>

#include "pipeline/image/pass_rows.h"
#include "pipeline/network.h"

namespace es {

class Evaluator {
 public:
  // Without a network, the model's own program runs.
  Evaluator(std::shared_ptr<const Model>, int threads, std::unique_ptr<Network> = {});

  // The maps are valid until the next call.
  const std::vector<OutputMap>& run(const Image&, int width, int height);

 private:
  std::shared_ptr<const Model> model_;
  std::unique_ptr<Network> network_;
  PassRows rows_;
};

}  // namespace es
