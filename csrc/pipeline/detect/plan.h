// Chooses the passes that cover an image.
#pragma once

#include "pipeline/detect/nms.h"
#include "pipeline/image/pass.h"
#include "pipeline/model.h"

namespace es {

enum class SizeMode : int32_t { Auto, Published, Given };

struct Sizing {
  SizeMode mode = SizeMode::Auto;
  int width = 0, height = 0;  // for Given
  float min_face = 0;         // for Auto; 0 means that the model's cap applies
  double max_pixels = 0;      // for Auto: one pass of at most this area, padding included
  // The main pass runs at each of these multiples of its size.
  std::vector<double> scales{1};
  bool flip = false;  // every pass also runs mirrored

  void check(const InputSpec&) const;
};

// Coarse passes come last. With SizeMode::Auto, a pass that is too large becomes tiles, row by row.
void plan_passes(const Model&, const Sizing&, int width, int height, std::vector<Pass>& passes);

// Replaces an image's passes by a small one around each of these faces, unless that is more work.
void narrow_passes(const Model&, const std::vector<Box>& faces, std::vector<Pass>& passes);

// The smallest face that these passes find, in source pixels.
float smallest_face(const Model&, const std::vector<Pass>& passes);

// The whole image, stretched to a size.
Pass stretched_pass(int image_width, int image_height, int width, int height);

}  // namespace es
