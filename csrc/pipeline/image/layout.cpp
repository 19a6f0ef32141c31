#include "pipeline/image/layout.h"

#include <iterator>

#include "engine/error.h"

namespace es {

const Layout& Layout::of(PixelFormat format) {
  static constexpr Layout kLayouts[] = {
      {false, {3, 0, 0}, 0, 0, {{0, 0}, {0, 1}, {0, 2}}},  // Bgr
      {false, {3, 0, 0}, 0, 0, {{0, 2}, {0, 1}, {0, 0}}},  // Rgb
      {true, {1, 2, 0}, 1, 1, {{0, 0}, {1, 0}, {1, 1}}},   // Nv12
      {true, {1, 2, 0}, 1, 1, {{0, 0}, {1, 1}, {1, 0}}},   // Nv21
      {true, {1, 1, 1}, 1, 1, {{0, 0}, {1, 0}, {2, 0}}},   // I420
      {true, {2, 0, 0}, 1, 0, {{0, 0}, {0, 1}, {0, 3}}},   // Yuyv
      {true, {2, 0, 0}, 1, 0, {{0, 1}, {0, 0}, {0, 2}}},   // Uyvy
      {true, {1, 1, 1}, 1, 1, {{0, 0}, {2, 0}, {1, 0}}},   // Yv12
      {true, {1, 1, 1}, 1, 0, {{0, 0}, {1, 0}, {2, 0}}},   // I422
      {true, {1, 1, 1}, 0, 0, {{0, 0}, {1, 0}, {2, 0}}},   // I444
      {false, {1, 0, 0}, 0, 0, {{0, 0}, {0, 0}, {0, 0}}},  // Gray
      {false, {4, 0, 0}, 0, 0, {{0, 0}, {0, 1}, {0, 2}}},  // Bgra
      {false, {4, 0, 0}, 0, 0, {{0, 2}, {0, 1}, {0, 0}}},  // Rgba
      {false, {4, 0, 0}, 0, 0, {{0, 3}, {0, 2}, {0, 1}}},  // Argb
      {false, {4, 0, 0}, 0, 0, {{0, 1}, {0, 2}, {0, 3}}},  // Abgr
      {false, {1, 1, 1}, 0, 0, {{2, 0}, {1, 0}, {0, 0}}},  // RgbPlanar
  };
  const size_t index = size_t(format) - 1;
  if (index >= std::size(kLayouts))
    throw Error(Fault::Argument, "there is no pixel format " + std::to_string(int(format)));
  return kLayouts[index];
}

Plane Layout::sized(size_t plane, int64_t width, int64_t height) const {
  if (plane == 0) return {nullptr, width, height};
  return {nullptr, (width + across_shift) >> across_shift, (height + down_shift) >> down_shift};
}

Planes Layout::following(const Plane& first, ptrdiff_t sample_step) const {
  // Chroma rows have their share of the padding, as cameras write them.
  const ptrdiff_t row_steps = first.row_step * samples[1];
  if (first.width & across_shift || first.height & down_shift || row_steps & across_shift)
    throw Error(Fault::Image,
                "with an odd width, height or row stride, it is unclear where the chroma of this "
                "format lies; describe each plane of a planar format");
  Planes stored{first};
  for (size_t i = 1; i < 3 && samples[i]; ++i) {
    stored[i] = sized(i, first.width, first.height);
    stored[i].data = stored[i - 1].data + stored[i - 1].height * stored[i - 1].row_step;
    stored[i].pixel_step = samples[i] * sample_step;
    stored[i].row_step = row_steps / (1 + across_shift);
  }
  return stored;
}

Planes Layout::split(const Planes& stored, ptrdiff_t sample_step) const {
  Planes planes;
  for (size_t c = 0; c < 3; ++c) {
    const auto [index, sample] = channels[c];
    Plane& plane = planes[c] = stored[size_t(index)];
    plane.data +=
        sample / samples[index] * plane.pixel_step + sample % samples[index] * sample_step;
    if (c > 0 && index == 0 && across_shift) {  // every other pixel holds this channel
      plane.width /= 2;
      plane.pixel_step *= 2;
    }
  }
  return planes;
}

Image view_channels(const Planes& planes, Colour colour, int wide_bits) {
  if (colour < Colour::Bgr || colour > Colour::Bt709Full)
    throw Error(Fault::Argument, "unknown colour space");
  check_image_size(planes[0].width, planes[0].height);
  Image image{int(planes[0].width), int(planes[0].height), {}, colour, wide_bits};
  const auto axis = [&](ptrdiff_t step, int64_t samples, int pixels) {
    const bool halved = samples != pixels;
    if (halved && (colour == Colour::Bgr || samples != (pixels + 1) / 2))
      throw Error(Fault::Image, "U and V must be as large as Y, or half as large, rounded up");
    return Axis{step, halved, 0};
  };
  for (size_t c = 0; c < 3; ++c) {
    const Plane& plane = planes[c];
    image.channels[c] = {plane.data, axis(plane.pixel_step, plane.width, image.width),
                         axis(plane.row_step, plane.height, image.height)};
  }
  return image;
}

}  // namespace es
