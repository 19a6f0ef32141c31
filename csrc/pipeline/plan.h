// Chooses the passes that cover an image.
#pragma once

#include "pipeline/model.h"
#include "pipeline/pass.h"

namespace es {

enum class SizeMode : int32_t { Auto, Published, Given };

struct Sizing {
  SizeMode mode = SizeMode::Auto;
  int width = 0, height = 0;  // for Given
  float min_face = 0;         // for Auto; 0 means that the model's cap applies

  void check(const InputSpec&) const;
};

// Finer passes come first.
void plan_passes(const Model&, const Sizing&, int width, int height, std::vector<Pass>& passes);

// The smallest face that these passes find, in source pixels.
float smallest_face(const Model&, const std::vector<Pass>& passes);

// The whole image, stretched to a size.
Pass stretched_pass(int image_width, int image_height, int width, int height);

}  // namespace es
