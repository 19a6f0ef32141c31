// An anchor's confidence, and a cheap test on raw values that rules most anchors out first.
#pragma once

#include "pipeline/network.h"

namespace es {

struct Confidence {
  float score;
  int32_t label;
};

Confidence confidence_at(const DetectorSpec&, const Anchor&, const OutputMap* maps, int y, int x);

class ScoreFilter {
 public:
  ScoreFilter(const DetectorSpec&, float threshold);

  // Fills a row with values that are negative where the confidence cannot reach the threshold,
  // and says whether any is not.
  bool margins(const Anchor&, const OutputMap* maps, int y, float* row) const;

 private:
  const DetectorSpec& spec_;
  float score_floor_, quality_floor_;
};

}  // namespace es
