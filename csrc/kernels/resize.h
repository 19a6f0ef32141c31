// One row of a bilinear resize, in 1/128 of a level: two source rows are blended, then columns.
#pragma once

#include "kernels/colour.h"

namespace es::ES_ISA {

ES_INLINE I16 blend(I16 from, I16 to, I16 weight) { return from + mul_round(to - from, weight); }

inline void blend_rows(const ResizeArgs args, int bytes) {
  const I16 weight = splat<I16>(args.bottom_weight);
  const auto blend_at = [&](const uint8_t* top, const uint8_t* bottom, int16_t* to) {
    store(to, blend(load_bytes(top, 0) << 7, load_bytes(bottom, 0) << 7, weight));
  };
  int i = 0;
  for (; i + kShortLanes <= bytes; i += kShortLanes)
    blend_at(args.top.data + i, args.bottom + i, args.blended + i);
  uint8_t top[kShortLanes] = {}, bottom[kShortLanes] = {};
  std::memcpy(top, args.top.data + i, size_t(bytes - i));
  std::memcpy(bottom, args.bottom + i, size_t(bytes - i));
  blend_at(top, bottom, args.blended + i);
}

inline void resize(const ResizeArgs& given, int width, uint8_t* bgr) {
  const ResizeArgs args = given;
  const uint8_t* order = args.top.order;
  const int step = args.top.step;
  blend_rows(args,
             (args.top.width - 1) * step + greater(greater(order[0], order[1]), order[2]) + 1);

  // Each pixel takes four lanes, whatever the layout; a shuffle then picks its colours.
  constexpr int kPixels = kShortLanes / 4;
  uint8_t quads[4 * kGatherPixels + kRowSlack];
  U8 indices{};
  for (int i = 0; i < 12; ++i) indices[i] = uint8_t(i / 3 * 4 + order[i % 3]);
  for (int start = 0; start < width; start += kGatherPixels) {
    const int count = lesser(kGatherPixels, width - start);
    for (int x = 0; x < ((count + 3) & ~3); x += kPixels) {
      U64 left{}, right{};
      ES_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const int16_t* at = args.blended + args.left_pixels[start + x + p] * step;
        left[p] = load<uint64_t>(at);
        right[p] = load<uint64_t>(at + step);
      }
      const I16 weights = load<I16>(args.right_weights + 4 * (start + x));
      store_bytes(quads + 4 * x, (blend(I16(left), I16(right), weights) + 64) >> 7, 0);
    }
    for (int x = 0; x < count; x += 4)
      store(bgr + 3 * (start + x), shuffle(load<U8>(quads + 4 * x), indices));
  }
}

}  // namespace es::ES_ISA
