#include "pipeline/evaluator.h"

#include "pipeline/detect/plan.h"

namespace es {

Evaluator::Evaluator(std::shared_ptr<const Model> model, int threads,
                     std::unique_ptr<Network> network)
    : model_(std::move(model)),
      network_(network ? std::move(network) : std::make_unique<NativeNetwork>(*model_, threads)),
      rows_(*model_, threads) {}

const std::vector<OutputMap>& Evaluator::run(const Image& image, int width, int height) {
  image.check();
  check_image_size(width, height);
  rows_.begin(image, stretched_pass(image.width, image.height, width, height));
  const std::vector<OutputMap>& maps = network_->run(rows_, width, height);
  for (size_t i = 0; i < maps.size(); ++i) network_->complete(int(i), 0, maps[i].height);
  return maps;
}

}  // namespace es
