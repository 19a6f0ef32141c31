// Turns rows of users' images into interleaved BGR, and BGR into what networks take.
// Users' rows have no slack: nothing here reads past their last sample.
#pragma once

#include "kernels/kernels.h"
#include "simd/simd.h"

namespace es::ES_ISA {

// The step may be negative (a mirrored row) or large (a rotated one).
inline void reorder(const PackedRow& packed, uint8_t* bgr) {
  const PackedRow row = packed;
  const ptrdiff_t step = row.step, distance = step < 0 ? -step : step;
  const auto copy_pixels = [&](int x, int end) {
    const ptrdiff_t blue = row.order[0], green = row.order[1], red = row.order[2];
    for (ptrdiff_t i = x; i < end; ++i) {
      const uint8_t* from = row.data + i * step;
      store(bgr + 3 * i, uint32_t(from[blue] | from[green] << 8 | from[red] << 16));
    }
  };
  if (step == 3 && row.order[0] == 0 && row.order[1] == 1 && row.order[2] == 2) {
    std::memcpy(bgr, row.data, size_t(row.width) * 3);
    return;
  }
  if (distance == 0 || distance > 4) return copy_pixels(0, row.width);

  U8 indices{};
  for (int i = 0; i < 12; ++i)
    indices[i] = uint8_t((step > 0 ? i / 3 : 3 - i / 3) * distance + row.order[i % 3]);
  // The pixels that lie highest in memory are too near the row's end for a 16-byte load.
  const int unsafe = lesser(int(16 / distance), row.width);
  int x = step > 0 ? 0 : unsafe;
  copy_pixels(0, x);
  for (const int end = step > 0 ? row.width - unsafe : row.width; x + 4 <= end; x += 4)
    store(bgr + 3 * x, shuffle(load<U8>(row.data + (step > 0 ? x : x + 3) * step), indices));
  copy_pixels(x, row.width);
}

constexpr int kGatherPixels = 256;

template <int Step>
ES_INLINE void copy_samples(const uint8_t* __restrict from, ptrdiff_t step, int count,
                            uint8_t* __restrict to) {
  for (int i = 0; i < count; ++i) to[i] = from[i * (Step ? Step : step)];
}

template <int Step>
ES_INLINE void scale_samples(const uint8_t* __restrict from, ptrdiff_t step, int count, float gain,
                             uint8_t* __restrict to) {
  for (ptrdiff_t i = 0; i < count; ++i)
    to[i] = uint8_t(
        lesser(int(float(load<uint16_t>(from + i * (Step ? Step : step))) * gain + 0.5f), 255));
}

ES_INLINE void double_samples(const uint8_t* __restrict from, int count, uint8_t* __restrict to) {
  for (ptrdiff_t i = 0; i < count; ++i) store(to + 2 * i, uint16_t(from[i] * 257));
}

// Reads one channel of pixels x to x + count as bytes, and returns where they are: in `buffer`, or
// in the image if they are whole vectors there.
inline const uint8_t* gather_channel(const SampleRow& row, int x, int count, int wide_bits,
                                     uint8_t* buffer) {
  const int first = (x + row.phase) >> row.shift;
  const int samples = ((x + count - 1 + row.phase) >> row.shift) - first + 1;
  const uint8_t* from = row.data + first * row.step;
  uint8_t subsampled[kGatherPixels / 2 + 1];
  uint8_t* to = row.shift ? subsampled : buffer;
  if (wide_bits) {
    const float gain = 255.0f / float((1 << wide_bits) - 1);
    row.step == 2   ? scale_samples<2>(from, 2, samples, gain, to)
    : row.step == 6 ? scale_samples<6>(from, 6, samples, gain, to)
                    : scale_samples<0>(from, row.step, samples, gain, to);
  } else if (row.step == 1) {
    if (!row.shift && count % kShortLanes == 0) return from;
    if (!row.shift) copy_samples<1>(from, 1, samples, to);
  } else if (row.step == 2) {
    copy_samples<2>(from, 2, samples, to);
  } else if (row.step == 4) {
    copy_samples<4>(from, 4, samples, to);
  } else {
    copy_samples<0>(from, row.step, samples, to);
  }
  if (!row.shift) return buffer;
  double_samples(row.step == 1 && !wide_bits ? from : subsampled, samples, buffer);
  return buffer + ((x + row.phase) & 1);
}

// Works in sixteenths of a level, which leaves room for the widest colours.
ES_INLINE void yuv_to_planes(const uint8_t* const* yuv, int count, const YuvMatrix& matrix,
                             uint8_t (*planes)[kGatherPixels + kRowSlack]) {
  const auto scaled = [](I16 x, int16_t gain) { return mul_round(x * 128, splat<I16>(gain)); };
  const YuvMatrix m = matrix;
  for (int i = 0; i < count; i += kShortLanes) {
    const I16 y = scaled(greater(load_bytes(yuv[0] + i, 0) - m.black, I16{}), m.luma) + 8;
    const I16 u = load_bytes(yuv[1] + i, 0) - 128, v = load_bytes(yuv[2] + i, 0) - 128;
    store_bytes(planes[0] + i, (y + scaled(u, m.u_to_blue)) >> 4, 0);
    store_bytes(planes[1] + i, (y + scaled(u, m.u_to_green) + scaled(v, m.v_to_green)) >> 4, 0);
    store_bytes(planes[2] + i, (y + scaled(v, m.v_to_red)) >> 4, 0);
  }
}

ES_INLINE void interleave(const uint8_t* __restrict blue, const uint8_t* __restrict green,
                          const uint8_t* __restrict red, int count, uint8_t* __restrict bgr) {
  for (int i = 0; i < count; ++i) {
    bgr[3 * i] = blue[i];
    bgr[3 * i + 1] = green[i];
    bgr[3 * i + 2] = red[i];
  }
}

inline void gather(const SampleRow* channels, int width, int wide_bits, const YuvMatrix* matrix,
                   uint8_t* bgr) {
  uint8_t buffers[3][kGatherPixels + kRowSlack], converted[3][kGatherPixels + kRowSlack];
  for (int x = 0; x < width; x += kGatherPixels) {
    const int count = lesser(kGatherPixels, width - x);
    const uint8_t* planes[3];
    for (int c = 0; c < 3; ++c) {
      store(buffers[c] + count, I16{});  // the last vector reaches past the samples
      planes[c] = gather_channel(channels[c], x, count, wide_bits, buffers[c]);
    }
    if (matrix) {
      yuv_to_planes(planes, count, *matrix, converted);
      for (int c = 0; c < 3; ++c) planes[c] = converted[c];
    }
    interleave(planes[0], planes[1], planes[2], count, bgr + 3 * x);
  }
}

inline void flip_bytes(uint8_t* bytes, int count) {
  for (int i = 0; i < count; ++i) bytes[i] ^= kByteFlip;
}

inline void normalize(const uint8_t* __restrict bgr, int width, const Normalization& normalization,
                      float* __restrict interleaved) {
  constexpr int kPeriod = 3 * kLanes;
  float gain[kPeriod], offset[kPeriod];
  ES_UNROLL
  for (int i = 0; i < kPeriod; i += 3)
    for (int c = 0; c < 3; ++c) {
      gain[i + c] = normalization.gain[c];
      offset[i + c] = normalization.offset[c];
    }
  for (ptrdiff_t i = 0, j = 0; i < 3 * width;
       i += kLanes, j = j + kLanes == kPeriod ? 0 : j + kLanes)
    store(interleaved + i,
          __builtin_convertvector(widen_bytes(bgr + i), F32) * load<F32>(gain + j) +
              load<F32>(offset + j));
}

inline void normalize_planar(const uint8_t* __restrict bgr, int width,
                             const Normalization& normalization, float* const* planes) {
  const Normalization n = normalization;
  float* __restrict blue = planes[0], * __restrict green = planes[1], * __restrict red = planes[2];
  for (int x = 0; x < width; ++x) {
    blue[x] = float(bgr[3 * x]) * n.gain[0] + n.offset[0];
    green[x] = float(bgr[3 * x + 1]) * n.gain[1] + n.offset[1];
    red[x] = float(bgr[3 * x + 2]) * n.gain[2] + n.offset[2];
  }
}

}  // namespace es::ES_ISA
