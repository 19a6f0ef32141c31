// A view of the caller's pixels, in any layout. Turning and mirroring only change the view.
#pragma once

#include <array>

#include "kernels/kernels.h"

namespace es {

constexpr int kMaxImageSide = 65535;
constexpr int64_t kMaxImagePixels = 250'000'000;

enum class Colour : int32_t { Bgr, Bt601Limited, Bt601Full, Bt709Limited, Bt709Full };

// How one channel's samples follow each other along an axis; see SampleRow.
struct Axis {
  ptrdiff_t step = 0;
  int shift = 0, phase = 0;
};

struct Channel {
  const uint8_t* data = nullptr;
  Axis across, down;

  const uint8_t* row(int y) const { return data + ((y + down.phase) >> down.shift) * down.step; }
};

struct Image {
  int width = 0, height = 0;
  std::array<Channel, 3> channels;  // blue, green, red, or Y, U, V
  Colour colour = Colour::Bgr;
  int wide_bits = 0;  // the depth of 16-bit samples, or 0 for bytes

  void check() const;
  Image mirrored() const;
  Image transposed() const;
  Image upright(int clockwise_degrees, bool mirror) const;
  Image cropped(int x, int y, int crop_width, int crop_height) const;
  const YuvMatrix* matrix() const;
};

void check_image_size(int64_t width, int64_t height);

}  // namespace es
