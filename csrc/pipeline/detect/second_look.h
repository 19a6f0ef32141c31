// Looks again at the most doubtful faces, each alone, mirrored, and at the size that suits the
// network best. Its verdict is blended with the first.
#pragma once

#include "pipeline/detect/decode.h"
#include "pipeline/detect/plan.h"

namespace es {

class SecondLook {
 public:
  // Weaker candidates get no second look, and a second look that is weaker finds nothing.
  static constexpr float kLeastScore = 0.1f;

  struct Choice {
    size_t face;
    float doubt;
    float weight;  // of the second score
  };

  SecondLook(const Model&, const Sizing&);

  int side() const { return side_; }
  // A share of the passes' own work, so that a frame's time has a bound.
  size_t most_looks(const std::vector<Pass>&) const;
  // Leaves out the faces that could not reach `threshold`.
  const std::vector<Choice>& choose(const Faces&, const std::vector<Pass>&, float threshold);
  // For a box in the pixels of an image of this size.
  Pass pass_for(const Box&, int width, int height) const;
  // `seen` is what that pass found, in the pixels of `faces`.
  static void blend(const Choice&, const Faces& seen, Faces& faces);

 private:
  const Model& model_;
  int side_ = 0;  // stays 0 where no second look is taken
  std::vector<Choice> choices_;
};

}  // namespace es
