#include "pipeline/detect/nms.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace es {
namespace {

// Grows as the score falls.
uint32_t rank_of(float score) {
  score += 0.0f;  // -0 equals 0
  uint32_t bits;
  std::memcpy(&bits, &score, sizeof bits);
  return bits >> 31 ? bits : ~bits & 0x7FFFFFFFu;
}

// Stable, on the upper half of each key.
void radix_sort(std::vector<uint64_t>& keys, std::vector<uint64_t>& spare) {
  spare.resize(keys.size());
  for (int shift = 32; shift < 64; shift += 8) {
    uint32_t starts[257] = {};
    for (const uint64_t key : keys) ++starts[(key >> shift & 255) + 1];
    for (int digit = 1; digit < 256; ++digit) starts[digit] += starts[digit - 1];
    for (const uint64_t key : keys) spare[starts[key >> shift & 255]++] = key;
    keys.swap(spare);
  }
}

}  // namespace

float area(const Box& box) { return (box.x2 - box.x1) * (box.y2 - box.y1); }

float shared_area(const Box& a, const Box& b) {
  return std::max(std::min(a.x2, b.x2) - std::max(a.x1, b.x1), 0.0f) *
         std::max(std::min(a.y2, b.y2) - std::max(a.y1, b.y1), 0.0f);
}

int HardNms::GridAxis::cell(float at) const {
  const float position = (at - origin) * cells_per_pixel;
  return position > 0 ? int(std::min(position, float(cells - 1))) : 0;
}

void HardNms::sort_by_score(const ScoredBoxes& input, float score_threshold) {
  order_.clear();
  order_.reserve(input.count);
  for (size_t i = 0; i < input.count; ++i)
    if (input.scores[i] >= score_threshold)
      order_.push_back(uint64_t{rank_of(input.scores[i])} << 32 | i);
  if (order_.size() < 64)
    std::sort(order_.begin(), order_.end());
  else
    radix_sort(order_, spare_);
}

void HardNms::size_grid(const ScoredBoxes& input) {
  constexpr size_t kBoxesPerCell = 64, kSamples = 256;
  across_ = down_ = {0, 0, 1};
  if (order_.size() >= 4 * kBoxesPerCell) {
    // Quantiles of a sample, so that a few stray boxes cannot squeeze the rest into one cell.
    const auto axis = [&](float Box::* low, float Box::* high) {
      float starts[kSamples], sides[kSamples];
      for (size_t i = 0; i < kSamples; ++i) {
        const Box& box = input.boxes[uint32_t(order_[i * order_.size() / kSamples])];
        starts[i] = box.*low;
        sides[i] = box.*high - box.*low;
      }
      const auto quantile = [&](float* values, size_t rank) {
        std::nth_element(values, values + rank, values + kSamples);
        return values[rank];
      };
      const float origin = quantile(starts, 4), span = quantile(starts, kSamples - 5) - origin;
      const float fitting = span / (3 * quantile(sides, kSamples * 3 / 4));
      const float most = std::sqrt(float(order_.size()) / kBoxesPerCell) * 2;
      if (!(fitting >= 2)) return GridAxis{0, 0, 1};
      const int cells = int(std::min(fitting, most));
      return GridAxis{origin, float(cells) / span, cells};
    };
    across_ = axis(&Box::x1, &Box::x2);
    down_ = axis(&Box::y1, &Box::y2);
  }
  first_blocks_.assign(size_t(across_.cells) * size_t(down_.cells) + 1, -1);
  pool_.clear();
}

void HardNms::file(int cell, const Box& box, int32_t label) {
  int32_t& first = first_blocks_[size_t(cell)];
  if (first < 0 || pool_[size_t(first)].count == kBlock) {
    pool_.emplace_back().next = first;
    first = int32_t(pool_.size()) - 1;
  }
  BoxBlock& block = pool_[size_t(first)];
  const int slot = block.count++;
  block.x1[slot] = box.x1;
  block.y1[slot] = box.y1;
  block.x2[slot] = box.x2;
  block.y2[slot] = box.y2;
  block.label[slot] = label;
}

const std::vector<int32_t>& HardNms::run(const ScoredBoxes& input, float iou_threshold,
                                         float score_threshold) {
  sort_by_score(input, score_threshold);
  size_grid(input);
  kept_.clear();
  // Boxes that span many cells share one extra list, which bounds the memory.
  constexpr int kMostCells = 16;
  const int sprawling = across_.cells * down_.cells;
  for (const uint64_t key : order_) {
    const uint32_t index = uint32_t(key);
    const Box& box = input.boxes[index];
    const int32_t label = input.label(index);
    const int left = across_.cell(box.x1), right = across_.cell(box.x2);
    const int top = down_.cell(box.y1), bottom = down_.cell(box.y2);
    const auto overlaps = [&](int cell) {
      const int32_t first = first_blocks_[size_t(cell)];
      return first >= 0 && kernels_.overlaps(pool_.data(), first, box, label, iou_threshold);
    };
    bool suppressed = overlaps(sprawling);
    for (int y = top; y <= bottom && !suppressed; ++y)
      for (int x = left; x <= right && !suppressed; ++x)
        suppressed = overlaps(y * across_.cells + x);
    if (suppressed) continue;
    kept_.push_back(int32_t(index));
    if ((right - left + 1) * (bottom - top + 1) > kMostCells) {
      file(sprawling, box, label);
      continue;
    }
    for (int y = top; y <= bottom; ++y)
      for (int x = left; x <= right; ++x) file(y * across_.cells + x, box, label);
  }
  return kept_;
}

void SoftNms::run(const ScoredBoxes& input, std::vector<int32_t>& kept,
                  std::vector<float>& kept_scores) const {
  struct Candidate {
    Box box;
    float score;
    int32_t index;
  };
  std::vector<Candidate> waiting;
  for (size_t i = 0; i < input.count; ++i)
    if (input.scores[i] >= score_threshold)
      waiting.push_back({input.boxes[i], input.scores[i], int32_t(i)});
  while (!waiting.empty()) {
    const Candidate best = *std::max_element(waiting.begin(), waiting.end(),
                                             [](auto& a, auto& b) { return a.score < b.score; });
    kept.push_back(best.index);
    kept_scores.push_back(best.score);
    size_t remaining = 0;
    for (Candidate other : waiting) {
      const float shared = shared_area(best.box, other.box);
      if (shared > 0 && input.label(size_t(other.index)) == input.label(size_t(best.index))) {
        const float iou = shared / (area(best.box) + area(other.box) - shared);
        other.score *= gaussian ? std::exp(-iou * iou / sigma) : iou > iou_threshold ? 1 - iou : 1;
      }
      if (other.index != best.index && other.score >= score_threshold) waiting[remaining++] = other;
    }
    waiting.resize(remaining);
  }
}

}  // namespace es
