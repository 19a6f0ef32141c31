// From an image to its faces, over any back end. It serves one caller at a time, and allocates
// only while its buffers are still growing.
#pragma once

#include <memory>

#include "pipeline/decode.h"
#include "pipeline/nms.h"
#include "pipeline/pass_rows.h"
#include "pipeline/plan.h"

namespace es {

struct DetectorOptions {
  Sizing sizing;
  Thresholds thresholds;
  int threads = 1;

  void check(const Model&) const;
};

// Seconds, summed over frames. `network` includes layers[0], the preparation of the image.
struct Profile {
  double network = 0, decoding = 0, nms = 0;
  std::vector<LayerCost> layers;
};

class Detector {
 public:
  // Without a network, the model's own program runs.
  Detector(std::shared_ptr<const Model>, const DetectorOptions&, std::unique_ptr<Network> = {});

  // The faces are valid until the next call.
  const Faces& detect(const Image&, Profile* = nullptr);
  const Model& model() const { return *model_; }

 private:
  void drop_fragments(size_t first_coarse);
  void merge(const Image&, size_t first_coarse);

  std::shared_ptr<const Model> model_;
  DetectorOptions options_;
  std::unique_ptr<Network> network_;
  PassRows rows_;
  Decoder decoder_;
  HardNms nms_;
  std::vector<Pass> passes_;
  Faces candidates_, faces_;
};

}  // namespace es
