#include "pipeline/pass_rows.h"

#include <algorithm>

namespace es {
namespace {

struct Sample {
  int first;
  int16_t next_weight;
};

// Pixel centres line up, and the edge is repeated, as in OpenCV's linear resize.
Sample sample_at(int index, double shrink, int source_length) {
  const double at = std::clamp((index + 0.5) * shrink - 0.5, 0.0, source_length - 1.0);
  const int first = int(at);
  return {first, int16_t((at - first) * 32768)};
}

const uint8_t* lowest_channel(const Image& image) {
  const auto& c = image.channels;
  return std::min({c[0].data, c[1].data, c[2].data}, std::less<const uint8_t*>());
}

// Whether a pixel's three bytes lie together, so that one shuffle can pick them.
bool is_packed(const Image& image) {
  if (image.colour != Colour::Bgr || image.wide_bits) return false;
  const Channel& first = image.channels[0];
  const uintptr_t reach = std::min<uintptr_t>(4, uintptr_t(std::abs(first.across.step)));
  return std::abs(first.across.step) <= INT32_MAX &&
         std::all_of(image.channels.begin(), image.channels.end(), [&](const Channel& channel) {
           return channel.across.step == first.across.step &&
                  channel.down.step == first.down.step &&
                  uintptr_t(channel.data) - uintptr_t(lowest_channel(image)) < reach;
         });
}

PackedRow packed_row(const Image& image, int y) {
  const uint8_t* lowest = lowest_channel(image);
  const Channel& first = image.channels[0];
  PackedRow row{lowest + y * first.down.step, image.width, int(first.across.step), {}};
  for (size_t c = 0; c < 3; ++c) row.order[c] = uint8_t(image.channels[c].data - lowest);
  return row;
}

}  // namespace

void gather_row(const Kernels& kernels, const Image& image, int y, uint8_t* bgr) {
  SampleRow rows[3];
  for (size_t c = 0; c < 3; ++c) {
    const Channel& channel = image.channels[c];
    rows[c] = {channel.row(y), channel.across.step, channel.across.shift, channel.across.phase};
  }
  kernels.gather(rows, image.width, image.wide_bits, image.matrix(), bgr);
}

PassRows::PassRows(const Model& model, int bands) : model_(model), scratch_(size_t(bands)) {}

void PassRows::begin(const Image& image, const Pass& pass) {
  const Rect &source = pass.source, &content = pass.content;
  pass_ = pass;
  image_ = image.cropped(source.x, source.y, source.width, source.height);
  if (pass.flipped) image_ = image_.mirrored();
  packed_ = is_packed(image_);
  resized_ = content.width != source.width || content.height != source.height;

  if (content.width < pass.width || content.height < pass.height) {
    padding_.fit(size_t(pass.width) * 3);
    for (int x = 0; x < pass.width; ++x)
      std::memcpy(padding_.data() + 3 * x, model_.input.padding.data(), 3);
  }
  // A turned image's rows are columns in memory. Long ones overflow the cache, so several are
  // converted together, unless the pass would skip most of them.
  const bool turned =
      std::abs(image_.channels[0].across.step) > ptrdiff_t{kCacheLine} && source.width > 1024;
  batch_ = turned && source.height < 4 * content.height ? kLongestBatch : 1;
  converted_pitch_ = round_up(size_t(source.width) * 3 + kRowSlack, kCacheLine);
  for (Scratch& scratch : scratch_) {
    scratch.blended.fit((size_t(source.width) * 4 + kRowSlack) * sizeof(int16_t));
    scratch.converted.fit(converted_pitch_ * size_t(batch_ + 1));
    std::fill(std::begin(scratch.converted_row), std::end(scratch.converted_row), -1);
  }
  if (!resized_) return;

  const size_t padded_width = size_t(round_up(content.width, 4));
  left_pixels_.fit(padded_width * sizeof(int32_t));
  right_weights_.fit(padded_width * 4 * sizeof(int16_t));
  const double shrink = double(source.width) / content.width;
  for (size_t x = 0; x < padded_width; ++x) {
    const Sample sample = sample_at(int(x), shrink, source.width);
    left_pixels_.as<int32_t>()[x] = sample.first;
    std::fill_n(right_weights_.as<int16_t>() + 4 * x, 4, sample.next_weight);
  }
}

void PassRows::convert(const Image& image, int y, uint8_t* bgr) const {
  if (packed_) return model_.kernels.reorder(packed_row(image, y), bgr);
  gather_row(model_.kernels, image, y, bgr);
}

const uint8_t* PassRows::converted_row(int y, Scratch& scratch) const {
  const auto place = [&](int row) {
    return scratch.converted.data() + size_t(row % (batch_ + 1)) * converted_pitch_;
  };
  if (scratch.converted_row[y % (batch_ + 1)] == y) return place(y);
  const int end = std::min(y + batch_, image_.height), chunk = batch_ > 1 ? 64 : image_.width;
  for (int x = 0; x < image_.width; x += chunk) {
    const Image part = image_.cropped(x, 0, std::min(chunk, image_.width - x), image_.height);
    for (int row = y; row < end; ++row) {
      // Each row fetches its share of the next chunk's columns.
      const int share = batch_ > 1 ? chunk / batch_ : 0, first = x + chunk + (row - y) * share;
      for (int column = first; column < std::min(first + share, image_.width); ++column)
        for (const Channel& channel : image_.channels) {
          const ptrdiff_t offset = (column >> channel.across.shift) * channel.across.step;
          __builtin_prefetch(channel.row(y) + offset);
          __builtin_prefetch(channel.row(end - 1) + offset);
        }
      convert(part, row, place(row) + 3 * x);
    }
  }
  for (int row = y; row < end; ++row) scratch.converted_row[row % (batch_ + 1)] = row;
  return place(y);
}

PackedRow PassRows::resizable_row(int y, Scratch& scratch) const {
  const ptrdiff_t step = image_.channels[0].across.step;
  if (packed_ && step > 0 && step <= 4) return packed_row(image_, y);
  return {converted_row(y, scratch), image_.width, 3, {0, 1, 2}};
}

void PassRows::pad(uint8_t* bgr, int pixels) const {
  if (pixels > 0) std::memcpy(bgr, padding_.data(), size_t(pixels) * 3);
}

void PassRows::read(int y, uint8_t* bgr, int band) {
  const Rect& content = pass_.content;
  y -= content.y;
  if (y < 0 || y >= content.height) return pad(bgr, pass_.width);
  pad(bgr, content.x);
  bgr += 3 * content.x;
  Scratch& scratch = scratch_[size_t(band)];
  if (resized_) {
    const Sample sample = sample_at(y, double(image_.height) / content.height, image_.height);
    const PackedRow top = resizable_row(sample.first, scratch);
    const PackedRow bottom = resizable_row(sample.first + (sample.next_weight > 0), scratch);
    model_.kernels.resize({top, bottom.data, sample.next_weight, left_pixels_.as<int32_t>(),
                           right_weights_.as<int16_t>(), scratch.blended.as<int16_t>()},
                          content.width, bgr);
  } else if (batch_ > 1) {
    std::memcpy(bgr, converted_row(y, scratch), size_t(content.width) * 3);
  } else {
    convert(image_, y, bgr);
  }
  pad(bgr + 3 * content.width, pass_.width - content.x - content.width);
}

}  // namespace es
