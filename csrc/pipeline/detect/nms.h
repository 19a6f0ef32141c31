// Non-maximum suppression. Boxes with different labels never suppress each other, and equal
// scores keep their order.
#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace es {

struct ScoredBoxes {
  const Box* boxes;
  const float* scores;
  const int32_t* labels;  // may be null
  size_t count;

  int32_t label(size_t index) const { return labels ? labels[index] : 0; }
};

// Keeps its memory from call to call. Kept boxes are filed in a grid, so each box meets only its
// neighbours.
class HardNms {
 public:
  explicit HardNms(const Kernels& kernels) : kernels_(kernels) {}

  // The kept indices, best first.
  const std::vector<int32_t>& run(const ScoredBoxes&, float iou_threshold, float score_threshold);

 private:
  struct GridAxis {
    float origin, cells_per_pixel;
    int cells;

    int cell(float at) const;
  };

  void sort_by_score(const ScoredBoxes&, float score_threshold);
  void size_grid(const ScoredBoxes&);
  void file(int cell, const Box&, int32_t label);

  const Kernels& kernels_;
  std::vector<uint64_t> order_, spare_;
  std::vector<int32_t> kept_, first_blocks_;
  std::vector<BoxBlock> pool_;
  GridAxis across_{}, down_{};
};

struct SoftNms {
  bool gaussian;  // otherwise linear
  float iou_threshold, sigma, score_threshold;

  void run(const ScoredBoxes&, std::vector<int32_t>& kept, std::vector<float>& kept_scores) const;
};

float area(const Box&);
float shared_area(const Box&, const Box&);

}  // namespace es
