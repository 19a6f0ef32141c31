// Where each pixel format keeps its three channels. Python and the C API both describe images so.
#pragma once

#include "pipeline/image/image.h"

namespace es {

// These are the C API's numbers.
enum class PixelFormat : int32_t {
  Bgr = 1,
  Rgb,
  Nv12,
  Nv21,
  I420,
  Yuyv,
  Uyvy,
  Yv12,
  I422,
  I444,
  Gray,
  Bgra,
  Rgba,
  Argb,
  Abgr,
  RgbPlanar,
};

// Steps are in bytes.
struct Plane {
  const uint8_t* data = nullptr;
  int64_t width = 0, height = 0;
  ptrdiff_t pixel_step = 0, row_step = 0;
};

using Planes = std::array<Plane, 3>;

struct Layout {
  struct Place {
    int plane, sample;
  };

  bool yuv;
  int samples[3];                // in a pixel of each stored plane; 0 where there is no such plane
  int across_shift, down_shift;  // 1 where chroma is halved
  Place channels[3];             // of blue, green and red, or Y, U and V

  static const Layout& of(PixelFormat);

  // A stored plane's size, in a frame of this size.
  Plane sized(size_t plane, int64_t width, int64_t height) const;
  // The stored planes of a frame that lies in one buffer. `sample_step` is the step within a pixel.
  Planes following(const Plane& first, ptrdiff_t sample_step) const;
  // One plane for each channel.
  Planes split(const Planes& stored, ptrdiff_t sample_step) const;
};

// Takes one plane for each channel. Along each axis, U and V are as large as Y or half as large.
Image view_channels(const Planes&, Colour, int wide_bits);

}  // namespace es
