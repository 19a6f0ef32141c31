// From an image to its faces, over any back end. It serves one caller at a time, and allocates
// only while its buffers are still growing.
#pragma once

#include <memory>

#include "pipeline/detect/decode.h"
#include "pipeline/detect/nms.h"
#include "pipeline/detect/plan.h"
#include "pipeline/detect/second_look.h"
#include "pipeline/image/pass_rows.h"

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
  // Looks only around these boxes, unless the whole image is less work.
  const Faces& detect_near(const Image&, const std::vector<Box>& faces);
  // For an image that was decoded at a reduced size. The plan and the faces are the original's.
  const Faces& detect_reduced(const Image&, int original_width, int original_height);
  // The last image's faces again, as if these passes of its plan had not run.
  const Faces& merge(const Image&, const std::vector<size_t>& left_out, Profile* = nullptr);
  const Model& model() const { return *model_; }

 private:
  void plan(const Image&, int width, int height);
  const Faces& run_passes(const Image&, Profile*);
  void run_pass(const Image&, const Pass&, const Rect& read, float threshold, Faces&, Profile*);
  void suppress(const Faces& all, const std::vector<float>& scores, float threshold, Faces& kept);
  void look_again(const Image&, Profile*);
  void drop_cut_faces(const Rect& region, size_t first);
  void drop_fragments();

  std::shared_ptr<const Model> model_;
  DetectorOptions options_;
  std::unique_ptr<Network> network_;
  PassRows rows_;
  Decoder decoder_;
  SecondLook second_look_;
  HardNms nms_;
  std::vector<Pass> passes_;
  Faces candidates_, seen_, faces_;
  std::vector<size_t> starts_;  // of each pass's candidates, and the end of the last
  std::vector<float> scores_;   // the candidates', or -1 for those that are out of the merge
  size_t first_coarse_ = 0;
  float width_ = 0, height_ = 0;
};

}  // namespace es
