#include "pipeline/image/warp.h"

#include <algorithm>

namespace es {
namespace {

constexpr int kMostSamples = 8;  // along each side of a pixel

// Three channels in 21-bit lanes, so that one multiply weighs them all.
using Lanes = uint64_t;
constexpr int kLaneBits = 21;
constexpr Lanes kEach = 1 | Lanes{1} << kLaneBits | Lanes{1} << 2 * kLaneBits;

struct Sampler {
  const uint8_t *blue, *green, *red;
  ptrdiff_t across, down;
  int width, height;

  Lanes at(ptrdiff_t offset) const {
    return blue[offset] | Lanes{green[offset]} << kLaneBits | Lanes{red[offset]} << 2 * kLaneBits;
  }

  Lanes or_black(int x, int y) const {
    return x >= 0 && y >= 0 && x < width && y < height ? at(x * across + y * down) : 0;
  }

  // Bilinear, at the nearest 1/64 of a pixel, in 1/16 of a level.
  Lanes sample(double x, double y) const {
    if (!(x > -1 && y > -1 && x < width && y < height)) return 0;
    const int fine_x = int(64 * x + 64.5), fine_y = int(64 * y + 64.5);
    const int left = fine_x / 64 - 1, top = fine_y / 64 - 1;
    const Lanes right = Lanes(fine_x % 64), low = Lanes(fine_y % 64);
    const auto blend = [&](Lanes a, Lanes b, Lanes c, Lanes d) {
      const Lanes sum =
          (a * (64 - right) + b * right) * (64 - low) + (c * (64 - right) + d * right) * low;
      return sum >> 8 & 4095 * kEach;
    };
    if (left < 0 || top < 0 || left + 1 >= width || top + 1 >= height)
      return blend(or_black(left, top), or_black(left + 1, top), or_black(left, top + 1),
                   or_black(left + 1, top + 1));
    const ptrdiff_t first = left * across + top * down;
    return blend(at(first), at(first + across), at(first + down), at(first + down + across));
  }
};

}  // namespace

void warp(const Image& image, std::complex<double> origin, std::complex<double> step, int size,
          uint8_t* pixels) {
  const auto& [blue, green, red] = image.channels;
  const Sampler sampler{blue.data,      green.data,  red.data,    blue.across.step,
                        blue.down.step, image.width, image.height};
  // A bilinear sample spans two pixels. With fewer samples, a large face would alias.
  const int samples = 1 + int(std::min<double>(kMostSamples - 1, std::abs(step) / 2));
  const uint32_t share = (1u << 20) / uint32_t(samples * samples);
  const double cos = step.real() / samples, sin = step.imag() / samples;
  origin += step * std::complex<double>(1, 1) * (0.5 / samples - 0.5);
  for (int top = 0; top < size * samples; top += samples)
    for (int left = 0; left < size * samples; left += samples) {
      Lanes sum = 0;
      for (int y = top; y < top + samples; ++y)
        for (int x = left; x < left + samples; ++x)
          sum +=
              sampler.sample(origin.real() + cos * x - sin * y, origin.imag() + sin * x + cos * y);
      for (int c = 0; c < 3; ++c, sum >>= kLaneBits)
        *pixels++ = uint8_t((uint32_t(sum % (1 << kLaneBits)) * share + (1u << 23)) >> 24);
    }
}

}  // namespace es
