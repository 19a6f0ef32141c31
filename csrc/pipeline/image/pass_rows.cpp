#include "pipeline/image/pass_rows.h"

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

void prefetch_row(const Image& image, bool packed, int y) {
  for (size_t c = 0; c < (packed ? 1 : 3); ++c) {
    const Channel& channel = image.channels[c];
    const ptrdiff_t step = channel.across.step, last = (image.width - 1) >> channel.across.shift;
    const ptrdiff_t in_line = ptrdiff_t{kCacheLine} / std::clamp<ptrdiff_t>(step, 1, kCacheLine);
    for (ptrdiff_t x = 0; x < last; x += in_line) __builtin_prefetch(channel.row(y) + x * step);
    __builtin_prefetch(channel.row(y) + last * step);
  }
}

}  // namespace

PassRows::PassRows(const Kernels& kernels, std::array<uint8_t, 3> padding_colour, int bands)
    : kernels_(kernels), padding_colour_(padding_colour), scratch_(size_t(bands)) {}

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
      std::memcpy(padding_.data() + 3 * x, padding_colour_.data(), 3);
  }
  // A turned image's rows are columns in memory, so several are converted together, unless the
  // pass would skip most of them.
  const Channel& first = image_.channels[0];
  const bool turned =
      std::abs(first.across.step) > std::max<ptrdiff_t>(std::abs(first.down.step), 8);
  batch_ = turned && source.height < 4 * content.height ? kLongestBatch : 1;
  sparse_ = turned && batch_ == 1 && source.width > 8 * content.width;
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

void PassRows::convert(const Image& image, bool packed, int y, uint8_t* bgr) const {
  if (packed) return kernels_.reorder(packed_row(image, y), bgr);
  SampleRow rows[3];
  for (size_t c = 0; c < 3; ++c) {
    const Channel& channel = image.channels[c];
    rows[c] = {channel.row(y), channel.across.step, channel.across.shift, channel.across.phase};
  }
  kernels_.gather(rows, image.width, image.wide_bits, image.matrix(), bgr);
}

uint8_t* PassRows::ring_row(int y, const Scratch& scratch) const {
  return scratch.converted.data() + size_t(y % (batch_ + 1)) * converted_pitch_;
}

// Converts short runs as they lie in memory, a few at a time, and then transposes those.
void PassRows::convert_turned(int y, int count, const Scratch& scratch) const {
  constexpr int kRuns = 16, kAhead = 12;
  Image runs = image_.cropped(0, y, image_.width, count).transposed();
  const bool backwards = runs.channels[0].across.step < 0, packed = is_packed(runs);
  if (backwards) runs = runs.mirrored();
  uint8_t tile[kRuns][3 * kLongestBatch + kRowSlack], *rows[kLongestBatch];
  for (int i = 0; i < count; ++i)
    rows[i] = ring_row(backwards ? y + count - 1 - i : y + i, scratch);
  static_assert(3 * kRuns < kRowSlack);  // a row's last tile is copied whole
  for (int x = 0; x < runs.height; x += kRuns) {
    for (int run = x; run < std::min(x + kRuns, runs.height); ++run) {
      prefetch_row(runs, packed, std::min(run + kAhead, runs.height - 1));
      convert(runs, packed, run, tile[run - x]);
    }
    for (int i = 0; i < count; ++i) {
      uint8_t* const to = rows[i] + 3 * x;
      for (int run = 0; run < kRuns; ++run) std::memcpy(to + 3 * run, tile[run] + 3 * i, 4);
    }
  }
}

// Converts only the pairs of pixels that the resize reads, since each costs a cache miss.
void PassRows::convert_sampled(int y, uint8_t* bgr) const {
  for (int x = 0; x < pass_.content.width; ++x) {
    const int left = left_pixels_.as<int32_t>()[x];
    const Image pair = image_.cropped(left, y, std::min(2, image_.width - left), 1);
    convert(pair, packed_, 0, bgr + 3 * left);
  }
}

const uint8_t* PassRows::converted_row(int y, Scratch& scratch) const {
  uint8_t* const place = ring_row(y, scratch);
  if (scratch.converted_row[y % (batch_ + 1)] == y) return place;
  const int count = std::min(batch_, image_.height - y);
  if (batch_ > 1)
    convert_turned(y, count, scratch);
  else if (sparse_)
    convert_sampled(y, place);
  else
    convert(image_, packed_, y, place);
  for (int row = y; row < y + count; ++row) scratch.converted_row[row % (batch_ + 1)] = row;
  return place;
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
    kernels_.resize({top, bottom.data, sample.next_weight, left_pixels_.as<int32_t>(),
                     right_weights_.as<int16_t>(), scratch.blended.as<int16_t>()},
                    content.width, bgr);
  } else if (batch_ > 1) {
    std::memcpy(bgr, converted_row(y, scratch), size_t(content.width) * 3);
  } else {
    convert(image_, packed_, y, bgr);
  }
  pad(bgr + 3 * content.width, pass_.width - content.x - content.width);
}

}  // namespace es
