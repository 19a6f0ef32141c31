#include <algorithm>
#include <cmath>
#include <numeric>

#include "check.h"
#include "pipeline/detect/nms.h"

namespace {

using namespace es;

TEST(decode_boxes, 50) {
  const size_t count = size_t(random.between(0, 200));
  std::vector<float> deltas(4 * count), priors(4 * count), boxes(4 * count);
  for (float& delta : deltas) delta = random.real(30);
  for (float& prior : priors) prior = 300 + random.real(299);
  kernels.decode_boxes(deltas.data(), priors.data(), count, 0.1f, 0.2f, boxes.data());
  for (size_t i = 0; i < boxes.size(); ++i) {
    const size_t at = i / 4 * 4 + i % 2;
    const double centre = priors[at] + 0.1 * deltas[at] * priors[at + 2];
    const double half = priors[at + 2] * std::exp(0.2 * deltas[at + 2]) / 2;
    CHECK(std::abs(boxes[i] - (i % 4 < 2 ? centre - half : centre + half)) < 2e-6 * (2000 + half));
  }
}

// Whole-number corners make every overlap exact, and few distinct scores make ties.
TEST(hard_nms, 30) {
  const size_t count = size_t(random.between(0, random.among({20, 300, 1500})));
  const int field = random.among({50, 400, 2000});
  const float threshold = random.among({0.0f, 0.3f, 0.5f});
  std::vector<Box> boxes;
  std::vector<float> scores;
  std::vector<int32_t> labels;
  while (boxes.size() < count) {
    const float x = float(random.between(-20, field)), y = float(random.between(-20, field));
    const int longest = random.between(0, 30) ? 40 : field;
    boxes.push_back(
        {x, y, x + float(random.between(0, longest)), y + float(random.between(0, longest))});
    scores.push_back(float(random.between(-20, 80)) / 64);
    labels.push_back(random.between(0, 1));
  }
  std::vector<int32_t> order(count), expected;
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int a, int b) { return std::pair(-scores[a], a) < std::pair(-scores[b], b); });
  for (const int32_t i : order) {
    const auto suppresses = [&](int32_t k) {
      const Box &a = boxes[i], &b = boxes[k];
      const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
      const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
      const float both = (a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1);
      return labels[i] == labels[k] && width > 0 && height > 0 &&
             width * height / (both - width * height) > threshold;
    };
    if (scores[i] >= -0.1f && std::none_of(expected.begin(), expected.end(), suppresses))
      expected.push_back(i);
  }
  HardNms nms(kernels);
  CHECK(nms.run({boxes.data(), scores.data(), labels.data(), count}, threshold, -0.1f) == expected);
}

}  // namespace
