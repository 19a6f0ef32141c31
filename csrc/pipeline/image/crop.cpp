#include "pipeline/image/crop.h"

#include <algorithm>

#include "pipeline/detect/plan.h"

namespace es {
namespace {

constexpr int kLargestBox = 256;  // a column of it sums within 16 bits

Image view_bgr(const uint8_t* pixels, int width, int height) {
  Image image;
  image.width = width;
  image.height = height;
  for (size_t c = 0; c < 3; ++c) image.channels[c] = {pixels + c, {3}, {ptrdiff_t{3} * width}};
  return image;
}

// The widest range of levels in one channel of such a view.
int spread(const Image& bgr) {
  int widest = 0;
  for (const Channel& channel : bgr.channels) {
    uint8_t lowest = 255, highest = 0;
    for (int i = 0; i < bgr.width * bgr.height; ++i) {
      lowest = std::min(lowest, channel.data[3 * i]);
      highest = std::max(highest, channel.data[3 * i]);
    }
    widest = std::max(widest, highest - lowest);
  }
  return widest;
}

}  // namespace

Crop::Crop(const Model& model)
    : width_(model.input.width),
      height_(model.input.height),
      rows_(model, 1),
      pixels_(size_t(width_) * size_t(height_) * 3 + kRowSlack) {}

void Crop::prepare(const Image& given) {
  given.check();
  if (std::min(given.width, given.height) < kSmallestCrop)
    throw Error(Fault::Image, "the crop is " + std::to_string(given.width) + "x" +
                                  std::to_string(given.height) + ", too small to show an ear; " +
                                  "it needs " + std::to_string(kSmallestCrop) + " pixels a side");
  // A bilinear resize skips pixels once it shrinks by two, which would turn hair into noise.
  const int box_width = std::clamp(given.width / width_, 1, kLargestBox);
  const int box_height = std::clamp(given.height / height_, 1, kLargestBox);
  const Image image = box_width * box_height > 1 ? averaged(given, box_width, box_height) : given;
  rows_.begin(image, stretched_pass(image.width, image.height, width_, height_));
  for (int y = 0; y < height_; ++y) rows_.read(y, pixels_.data() + ptrdiff_t{3} * width_ * y, 0);
  if (is_blank()) throw Error(Fault::Image, "the crop is blank: it shows no ear");
}

void Crop::read(int y, uint8_t* bgr, int) {
  std::memcpy(bgr, pixels_.data() + ptrdiff_t{3} * width_ * y, size_t(width_) * 3);
}

// Pixels that fill no box are left out, half of them on either side.
Image Crop::averaged(const Image& image, int box_width, int box_height) {
  const int width = image.width / box_width, height = image.height / box_height;
  const Rect all{0, 0, width * box_width, height * box_height};
  const Rect source{(image.width - all.width) / 2, (image.height - all.height) / 2, all.width,
                    all.height};
  const size_t values = size_t(all.width) * 3;
  row_.fit(values + kRowSlack);
  sums_.fit(values * sizeof(uint16_t));
  boxes_.fit(size_t(width) * size_t(height) * 3);
  rows_.begin(image, {source, all, all.width, all.height});
  uint8_t *const row = row_.data(), *to = boxes_.data();
  uint16_t* const sums = sums_.as<uint16_t>();
  const uint64_t share = (uint64_t{1} << 32) / uint64_t(box_width * box_height) + 1;
  for (int y = 0; y < all.height;) {
    std::fill_n(sums, values, 0);
    for (const int end = y + box_height; y < end; ++y) {
      rows_.read(y, row, 0);
      for (size_t i = 0; i < values; ++i) sums[i] = uint16_t(sums[i] + row[i]);
    }
    for (const uint16_t* from = sums; from != sums + values;) {
      uint32_t totals[3] = {};
      for (int x = 0; x < box_width; ++x)
        for (uint32_t& total : totals) total += *from++;
      for (const uint32_t total : totals) *to++ = uint8_t((total * share + (1u << 31)) >> 32);
    }
  }
  return view_bgr(boxes_.data(), width, height);
}

// The noise of a covered camera counts as blank too: it is faint, and averages out.
bool Crop::is_blank() {
  constexpr int kBox = 16, kMostInBoxes = 3, kMostInPixels = 48;
  const Image image = view_bgr(pixels_.data(), width_, height_);
  return spread(averaged(image, kBox, kBox)) <= kMostInBoxes && spread(image) <= kMostInPixels;
}

}  // namespace es
