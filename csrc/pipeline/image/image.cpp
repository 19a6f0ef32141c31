#include "pipeline/image/image.h"

#include <utility>

#include "engine/error.h"

namespace es {
namespace {

constexpr YuvMatrix yuv_matrix(double red_share, double blue_share, bool limited) {
  const double luma = 4096 * (limited ? 255.0 / 219 : 1),
               chroma = 4096 * (limited ? 255.0 / 224 : 1);
  const double blue = 2 * (1 - blue_share) * chroma, red = 2 * (1 - red_share) * chroma;
  const double green_share = 1 - red_share - blue_share;
  return {int16_t(limited ? 16 : 0),
          int16_t(luma + 0.5),
          int16_t(blue + 0.5),
          int16_t(-blue * blue_share / green_share - 0.5),
          int16_t(-red * red_share / green_share - 0.5),
          int16_t(red + 0.5)};
}

void skip(Channel& channel, Axis& axis, int pixels) {
  channel.data += ((pixels + axis.phase) >> axis.shift) * axis.step;
  axis.phase = (pixels + axis.phase) & axis.shift;
}

void reverse(Channel& channel, Axis& axis, int length) {
  skip(channel, axis, length - 1);
  axis.phase = axis.shift - axis.phase;
  axis.step = -axis.step;
}

}  // namespace

void check_image_size(int64_t width, int64_t height) {
  const auto refuse = [&](const char* why) {
    throw Error(Fault::Image,
                "the image is " + std::to_string(width) + "x" + std::to_string(height) + why);
  };
  if (width < 1 || height < 1) refuse(": it has no pixels");
  if (width > kMaxImageSide || height > kMaxImageSide || width * height > kMaxImagePixels)
    refuse(", past the limit of 250 megapixels and 65,535 pixels a side; shrink or split it");
}

void Image::check() const {
  check_image_size(width, height);
  if (wide_bits != 0 && (wide_bits < 8 || wide_bits > 16))
    throw Error(Fault::Image, "bit_depth must be from 8 to 16");
}

Image Image::mirrored() const {
  Image view = *this;
  for (Channel& channel : view.channels) reverse(channel, channel.across, width);
  return view;
}

Image Image::transposed() const {
  Image view = *this;
  std::swap(view.width, view.height);
  for (Channel& channel : view.channels) std::swap(channel.across, channel.down);
  return view;
}

Image Image::upright(int clockwise_degrees, bool mirror) const {
  if (clockwise_degrees % 90 != 0)
    throw Error(Fault::Argument, "rotation must be 0, 90, 180 or 270 degrees");
  Image view = *this;
  for (int turns = (clockwise_degrees / 90 % 4 + 4) % 4; turns > 0; --turns)
    view = view.transposed().mirrored();
  return mirror ? view.mirrored() : view;
}

Image Image::cropped(int x, int y, int crop_width, int crop_height) const {
  Image view = *this;
  view.width = crop_width;
  view.height = crop_height;
  for (Channel& channel : view.channels) {
    skip(channel, channel.across, x);
    skip(channel, channel.down, y);
  }
  return view;
}

const YuvMatrix* Image::matrix() const {
  static constexpr YuvMatrix kMatrices[] = {
      yuv_matrix(0.299, 0.114, true), yuv_matrix(0.299, 0.114, false),
      yuv_matrix(0.2126, 0.0722, true), yuv_matrix(0.2126, 0.0722, false)};
  return colour == Colour::Bgr ? nullptr : &kMatrices[int(colour) - 1];
}

}  // namespace es
