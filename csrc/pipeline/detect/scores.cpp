#include "pipeline/detect/scores.h"

#include <algorithm>
#include <cmath>

namespace es {
namespace {

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

// The least raw value that can give this probability, less a little for rounding.
float raw_floor(float probability, Squash squash) {
  const float safe = std::clamp(probability, 0.0f, 0.9999f);
  if (safe == 0) return -3e38f;
  return (squash == Squash::None ? safe : std::log(safe / (1 - safe))) - 1e-3f;
}

template <class T, class Merge>
void merge_values(const OutputMap& map, int channel, int y, float* row, Merge merge) {
  const uint8_t* at = map.data + y * map.row_step + channel * map.channel_step;
  const float scale = map.scales ? map.scales[channel] : 1;
  const ptrdiff_t step = map.pixel_step;
  for (int x = 0, width = map.width; x < width; ++x)
    row[x] = merge(row[x], float(*reinterpret_cast<const T*>(at + x * step)) * scale);
}

template <class Merge>
void merge_column(const OutputMap* maps, Column column, int y, float* row, Merge merge) {
  const OutputMap& map = maps[column.output];
  map.type == Type::Float ? merge_values<float>(map, column.channel, y, row, merge)
                          : merge_values<int16_t>(map, column.channel, y, row, merge);
}

bool any_passes(const float* row, int width) {
  int passed = 0;
  for (int x = 0; x < width; ++x) passed |= row[x] >= 0;
  return passed;
}

}  // namespace

Confidence confidence_at(const DetectorSpec& spec, const Anchor& anchor, const OutputMap* maps,
                         int y, int x) {
  const auto value = [&](Column column) { return maps[column.output].at(y, x, column.channel); };
  const size_t first_class = spec.score_squash == Squash::Softmax;
  Confidence best{value(anchor.scores[first_class]), 0};
  for (size_t i = first_class + 1; i < anchor.scores.size(); ++i)
    if (value(anchor.scores[i]) > best.score)
      best = {value(anchor.scores[i]), int32_t(i - first_class)};

  if (spec.score_squash == Squash::Sigmoid) {
    best.score = sigmoid(best.score);
  } else if (spec.score_squash == Squash::Softmax) {
    // Every class is a face, so the confidence is all that the background does not take.
    float faces = 1;
    for (size_t i = 1; i < anchor.scores.size(); ++i)
      if (int32_t(i - 1) != best.label) faces += std::exp(value(anchor.scores[i]) - best.score);
    best.score = faces / (faces + std::exp(value(anchor.scores[0]) - best.score));
  }
  best.score = std::clamp(best.score, 0.0f, 1.0f);
  if (!anchor.quality.empty()) {
    const float raw = value(anchor.quality[0]);
    const bool squashed = spec.quality_squash == Squash::Sigmoid;
    best.score = std::sqrt(best.score * (squashed ? sigmoid(raw) : std::clamp(raw, 0.0f, 1.0f)));
  }
  return best;
}

ScoreFilter::ScoreFilter(const DetectorSpec& spec, float threshold) : spec_(spec) {
  const Anchor& anchor = spec.levels[0].anchors[0];
  // Neither factor of a geometric mean exceeds one, so each must reach the threshold's square.
  const float needed = anchor.quality.empty() ? threshold : threshold * threshold;
  score_floor_ = raw_floor(needed, spec.score_squash);
  if (spec.score_squash == Squash::Softmax)
    score_floor_ -= std::log(float(anchor.scores.size() - 1));
  quality_floor_ = raw_floor(needed, spec.quality_squash);
}

bool ScoreFilter::margins(const Anchor& anchor, const OutputMap* maps, int y, float* row) const {
  const int width = maps[anchor.scores[0].output].width;
  const size_t first_class = spec_.score_squash == Squash::Softmax;
  merge_column(maps, anchor.scores[first_class], y, row,
               [floor = score_floor_](float, float value) { return value - floor; });
  for (size_t i = first_class + 1; i < anchor.scores.size(); ++i)
    merge_column(maps, anchor.scores[i], y, row, [floor = score_floor_](float best, float value) {
      return std::max(best, value - floor);
    });
  if (first_class)
    merge_column(maps, anchor.scores[0], y, row,
                 [](float best, float value) { return best - value; });
  if (!any_passes(row, width)) return false;
  if (anchor.quality.empty()) return true;
  merge_column(maps, anchor.quality[0], y, row, [floor = quality_floor_](float least, float value) {
    return std::min(least, value - floor);
  });
  return any_passes(row, width);
}

}  // namespace es
