// The image kernels. Inputs end at their last sample, so a sanitizer sees any read beyond it.
#include <algorithm>
#include <cmath>

#include "check.h"
#include "pipeline/image/image.h"

namespace {

using namespace es;

std::vector<uint8_t> noise(int count, Random& random) {
  std::vector<uint8_t> bytes(static_cast<size_t>(count));
  for (uint8_t& byte : bytes) byte = uint8_t(random.extreme(0, 255));
  return bytes;
}

int any_width(Random& random) { return random.between(1, random.among({6, 40, 600})); }

std::vector<uint8_t> bgr_row(int width) {
  return std::vector<uint8_t>(size_t(3 * width + kRowSlack));
}

struct Packed {
  std::vector<uint8_t> bytes;
  PackedRow row{};

  Packed(int width, int step, Random& random) : row{nullptr, width, step, {}} {
    for (uint8_t& offset : row.order)
      offset = uint8_t(random.between(0, std::min(std::abs(step), 4) - 1));
    if (step == 3 && random.between(0, 1)) row = {nullptr, width, step, {0, 1, 2}};
    const int last_pixel = (width - 1) * std::abs(step);
    bytes = noise(last_pixel + *std::max_element(row.order, row.order + 3) + 1, random);
    row.data = bytes.data() + (step < 0 ? last_pixel : 0);
  }
};

TEST(reorder, 200) {
  const int width = any_width(random),
            step = random.among({1, 2, 3, 3, 4, 50}) * random.among({1, -1});
  const Packed source(width, step, random);
  std::vector<uint8_t> bgr = bgr_row(width);
  kernels.reorder(source.row, bgr.data());
  for (int i = 0; i < 3 * width; ++i)
    CHECK(bgr[size_t(i)] == source.row.data[i / 3 * step + source.row.order[i % 3]]);
}

TEST(gather, 200) {
  const int width = any_width(random), bits = random.among({0, 0, 0, 8, 10, 16});
  Image image;
  image.colour = Colour(random.between(0, 4));
  std::vector<uint8_t> planes[3], bgr = bgr_row(width);
  SampleRow rows[3];
  for (int c = 0; c < 3; ++c) {
    const int shift = random.between(0, 1), phase = random.between(0, shift), size = bits ? 2 : 1;
    const int step = random.among({1, 2, 3, 4, 7, -1, -2}) * size;
    const int last = ((width - 1 + phase) >> shift) * std::abs(step);
    planes[c] = noise(last + size, random);
    rows[c] = {planes[c].data() + (step < 0 ? last : 0), step, shift, phase};
  }
  kernels.gather(rows, width, bits, image.matrix(), bgr.data());

  const bool limited = image.colour == Colour::Bt601Limited || image.colour == Colour::Bt709Limited;
  const bool hd = image.colour >= Colour::Bt709Limited;
  const double red_share = hd ? 0.2126 : 0.299, blue_share = hd ? 0.0722 : 0.114;
  for (int x = 0; x < width; ++x) {
    double v[3];
    for (int c = 0; c < 3; ++c) {
      const uint8_t* at = rows[c].data + ((x + rows[c].phase) >> rows[c].shift) * rows[c].step;
      v[c] =
          bits ? std::min(255.0, std::round(read<uint16_t>(at) * 255.0 / ((1 << bits) - 1))) : *at;
    }
    if (image.matrix()) {
      const double y = limited ? std::max(v[0] - 16, 0.0) * 255 / 219 : v[0];
      const double chroma = limited ? 255.0 / 224 : 1;
      const double blue = y + 2 * (1 - blue_share) * chroma * (v[1] - 128);
      const double red = y + 2 * (1 - red_share) * chroma * (v[2] - 128);
      v[0] = blue;
      v[1] = (y - red_share * red - blue_share * blue) / (1 - red_share - blue_share);
      v[2] = red;
    }
    for (int c = 0; c < 3; ++c)
      CHECK(std::abs(bgr[size_t(3 * x + c)] - std::clamp(v[c], 0.0, 255.0)) <= 0.65);
  }
}

TEST(resize, 200) {
  const int source_width = any_width(random), width = any_width(random),
            step = random.among({1, 3, 4});
  const Packed top(source_width, step, random);
  const std::vector<uint8_t> bottom = noise(int(top.bytes.size()), random);
  const int16_t down = int16_t(random.extreme(0, 32767));
  std::vector<int32_t> lefts;
  std::vector<int16_t> weights, scratch(size_t(source_width * step + kRowSlack));
  while (int(lefts.size()) < (width + 3) / 4 * 4) {
    lefts.push_back(random.extreme(0, source_width - 1));
    weights.insert(weights.end(), 4,
                   int16_t(lefts.back() + 1 < source_width ? random.extreme(0, 32767) : 0));
  }
  std::vector<uint8_t> bgr = bgr_row(width);
  kernels.resize({top.row, bottom.data(), down, lefts.data(), weights.data(), scratch.data()},
                 width, bgr.data());
  for (size_t i = 0; i < size_t(3 * width); ++i) {
    const auto column = [&](int x) {
      const size_t at = size_t(std::min(x, source_width - 1) * step + top.row.order[i % 3]);
      return top.bytes[at] + (bottom[at] - top.bytes[at]) * (down / 32768.0);
    };
    const double left = column(lefts[i / 3]), right = column(lefts[i / 3] + 1);
    CHECK(std::abs(bgr[i] - (left + (right - left) * weights[i / 3 * 4] / 32768)) <= 0.51);
  }
}

TEST(normalize_and_flip, 50) {
  const int width = any_width(random);
  const std::vector<uint8_t> bgr = noise(3 * width + kRowSlack, random);
  Normalization normalization;
  for (int c = 0; c < 3; ++c) {
    normalization.gain[c] = random.real();
    normalization.offset[c] = random.real(100);
  }
  std::vector<float> interleaved(size_t(3 * width + kRowSlack / 4)), planar(size_t(3 * width));
  float* const planes[3] = {planar.data(), planar.data() + width, planar.data() + 2 * width};
  std::vector<uint8_t> flipped = bgr;
  kernels.normalize(bgr.data(), width, normalization, interleaved.data());
  kernels.normalize_planar(bgr.data(), width, normalization, planes);
  kernels.flip_bytes(flipped.data(), 3 * width);
  for (size_t i = 0; i < size_t(3 * width); ++i) {
    const double expected =
        bgr[i] * double(normalization.gain[i % 3]) + normalization.offset[i % 3];
    CHECK(std::abs(interleaved[i] - expected) < 1e-4 &&
          std::abs(planes[i % 3][i / 3] - expected) < 1e-4);
    CHECK(flipped[i] == (bgr[i] ^ kernels.byte_flip));
  }
}

}  // namespace
