// Box decoding, and the overlap test at the heart of NMS.
#pragma once

#include "kernels/exp.h"
#include "kernels/kernels.h"

namespace es::ES_ISA {

inline void decode_boxes(const float* __restrict deltas, const float* __restrict priors,
                         size_t count, float centre_gain, float size_gain,
                         float* __restrict boxes) {
  constexpr size_t kChunk = 64;
  float growth[2 * kChunk] = {};
  for (size_t start = 0; start < count; start += kChunk) {
    const size_t size = lesser(kChunk, count - start);
    const float *delta = deltas + 4 * start, *prior = priors + 4 * start;
    float* box = boxes + 4 * start;
    for (size_t i = 0; i < size; ++i) std::memcpy(growth + 2 * i, delta + 4 * i + 2, 8);
    for (size_t i = 0; i < 2 * size; i += kLanes)
      store(growth + i, 0.5f * exp(load<F32>(growth + i) * size_gain));
    for (size_t i = 0; i < size; ++i)
      for (size_t axis = 0; axis < 2; ++axis) {
        const float side = prior[4 * i + 2 + axis], half = side * growth[2 * i + axis];
        const float centre = prior[4 * i + axis] + centre_gain * delta[4 * i + axis] * side;
        box[4 * i + axis] = centre - half;
        box[4 * i + 2 + axis] = centre + half;
      }
  }
}

// Settles near ties with OpenCV's rounding, so that the same boxes are kept, and on every CPU.
inline float overlap_in_doubles(const Box& a, const Box& b) {
  const double shared = (double(lesser(a.x2, b.x2)) - greater(a.x1, b.x1)) *
                        (double(lesser(a.y2, b.y2)) - greater(a.y1, b.y1));
  const auto area = [](const Box& box) {
    return (double(box.x2) - box.x1) * (double(box.y2) - box.y1);
  };
  return 1 - float(1 - shared / (area(a) + area(b) - shared));
}

inline bool overlaps(const BoxBlock* pool, int first, const Box& box, int32_t label,
                     float threshold) {
  constexpr float kDoubt = 2e-6f;
  const F32 x1 = splat<F32>(box.x1), y1 = splat<F32>(box.y1);
  const F32 x2 = splat<F32>(box.x2), y2 = splat<F32>(box.y2);
  const F32 area = (x2 - x1) * (y2 - y1);
  for (int index = first; index >= 0; index = pool[index].next) {
    const BoxBlock& kept = pool[index];
    for (int i = 0; i < kept.count; i += kLanes) {
      const F32 left = load<F32>(kept.x1 + i), top = load<F32>(kept.y1 + i);
      const F32 right = load<F32>(kept.x2 + i), bottom = load<F32>(kept.y2 + i);
      const F32 shared =
          max(min(x2, right) - max(x1, left), F32{}) * max(min(y2, bottom) - max(y1, top), F32{});
      const F32 united = area + (right - left) * (bottom - top) - shared;
      const F32 iou = shared / united;
      const I32 close =
          (iou > threshold - kDoubt) & (iou > 0) & (load<I32>(kept.label + i) == label);
      if (!any(close)) continue;
      if (any(close & (iou > threshold + kDoubt))) return true;
      for (int lane = 0; lane < kLanes; ++lane)
        if (close[lane] &&
            overlap_in_doubles(box, {left[lane], top[lane], right[lane], bottom[lane]}) > threshold)
          return true;
    }
  }
  return false;
}

}  // namespace es::ES_ISA
