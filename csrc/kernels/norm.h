// Layer norm, and the changes of type around int8 layers: each channel is
// (x - centre) * factor * gain + offset, where centre and factor belong to the pixel.
#pragma once

#include "kernels/finish.h"

namespace es::ES_ISA {

struct PixelScales {
  alignas(64) float centres[kSpanPixels], factors[kSpanPixels];
};

// Visits each vector of a pixel, with `origin` taken off and zeros past the last channel.
template <class Visit>
ES_INLINE void each_vector(const uint8_t* pixel, int channels, float origin, Visit visit) {
  int channel = 0;
  for (; channel + kLanes <= channels; channel += kLanes)
    visit(load<F32>(pixel + 4 * channel) - origin);
  if (channel < channels)
    visit(
        F32(I32(load<F32>(pixel + 4 * channel) - origin) & (lane_numbers() < channels - channel)));
}

inline void standardize(const NormArgs args, int channels, int pixels, PixelScales& scales) {
  const float share = 1 / float(channels);
  for (int x = 0; x < pixels; ++x) {
    const uint8_t* pixel = args.input + ptrdiff_t{x} * args.input_step;
    // Measured from one of the values, the mean is too small to cancel the variance.
    const float origin = load<float>(pixel);
    F32 sum{}, squares{};
    each_vector(pixel, channels, origin, [&](F32 value) ES_INLINE_LAMBDA {
      sum += value;
      squares += value * value;
    });
    const float mean = total(sum) * share;
    scales.centres[x] = origin + mean;
    scales.factors[x] = total(squares) * share - mean * mean;
  }
  for (int x = pixels; x % kLanes; ++x) scales.factors[x] = 1;
  for (int x = 0; x < pixels; x += kLanes)
    store(scales.factors + x, 1 / root(max(F32{}, load<F32>(scales.factors + x)) + args.epsilon));
}

inline void fit_peaks(const NormArgs args, const OutputRow out, PixelScales& scales) {
  const int channels = out.channels;
  for (int x = 0; x < out.width; ++x) {
    I32 peaks{};  // as integers, so that NaN is the largest
    each_vector(args.input + ptrdiff_t{x} * args.input_step, channels, 0,
                [&](F32 value)
                    ES_INLINE_LAMBDA { peaks = greater(peaks, I32(value) & INT32_MAX); });
    int32_t peak = 1 << 23;  // the least normal float
    for (int lane = 0; lane < kLanes; ++lane) peak = greater(peak, peaks[lane]);
    store(out.data + ptrdiff_t{x} * out.step + ((channels + kBlock - 1) & -kBlock), peak);
    scales.centres[x] = 0;
    scales.factors[x] = 1 / load<float>(&peak);
  }
}

template <Type From, Type To>
void rescale(const NormArgs args, const OutputRow out, const PixelScales& scales) {
  typedef int16_t Halves __attribute__((vector_size(2 * kLanes)));
  constexpr int kParts = kShortLanes / kLanes;
  for (int channel = 0; channel < out.channels; channel += kShortLanes) {
    F32 gains[kParts], offsets[kParts];
    for (int i = 0; i < kParts; ++i) {
      gains[i] = load<F32>(args.gains + channel + i * kLanes);
      offsets[i] = load<F32>(args.offsets + channel + i * kLanes);
    }
    const uint8_t* from = args.input + channel * element_size(From);
    uint8_t* to = out.data + channel * element_size(To);
    for (int x = 0; x < out.width; ++x, from += args.input_step, to += out.step) {
      F32 values[kParts];
      ES_UNROLL
      for (int i = 0; i < kParts; ++i) {
        if constexpr (From == Type::Short)
          values[i] = __builtin_convertvector(
              __builtin_convertvector(load<Halves>(from + i * sizeof(Halves)), I32), F32);
        else
          values[i] = (load<F32>(from + i * sizeof(F32)) - scales.centres[x]) * scales.factors[x];
        values[i] = values[i] * gains[i] + offsets[i];
        if constexpr (To == Type::Float) store(to + i * sizeof(F32), values[i]);
      }
      if constexpr (To == Type::Byte) store_bytes(to, round_to_shorts(values), kByteFlip);
    }
  }
}

inline void norm(const NormArgs& given, const OutputRow& row) {
  NormArgs args = given;
  OutputRow out = row;
  PixelScales scales;
  for (int done = 0; done < row.width; done += kSpanPixels) {
    args.input = given.input + ptrdiff_t{done} * given.input_step;
    out.data = row.data + ptrdiff_t{done} * row.step;
    out.width = lesser(kSpanPixels, row.width - done);
    if (args.mode == NormMode::Standardize) {
      standardize(args, out.channels, out.width, scales);
    } else if (args.mode == NormMode::Peak) {
      fit_peaks(args, out, scales);
    } else {
      for (int x = 0; x < out.width; ++x) scales.centres[x] = 0, scales.factors[x] = 1;
    }
    if (args.input_type == Type::Short)
      rescale<Type::Short, Type::Float>(args, out, scales);
    else if (out.type == Type::Byte)
      rescale<Type::Float, Type::Byte>(args, out, scales);
    else
      rescale<Type::Float, Type::Float>(args, out, scales);
  }
}

}  // namespace es::ES_ISA
