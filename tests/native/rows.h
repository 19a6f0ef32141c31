// Rows and weights for the tests of layers.
#pragma once

#include <algorithm>

#include "check.h"
#include "engine/format/packing.h"

namespace es {

constexpr uint8_t kCanary = 0xA5;

inline int round_product(int a, int b) { return (a * b + 16384) >> 15; }

// A row with padded pixels and exactly the slack that kernels may read.
struct Row {
  Type type;
  int width, channels, step;
  uint8_t flip;
  std::vector<uint8_t> bytes;

  Row(const Kernels& kernels, Type stored, int pixels, int count, int spare_blocks)
      : type(stored),
        width(pixels),
        channels(count),
        step((blocks_for(count) + spare_blocks) * kBlock * element_size(stored)),
        flip(kernels.byte_flip),
        bytes(size_t(pixels * step + kRowSlack), kCanary) {}

  Row& randomize(Random& random) {
    for (int i = 0; i < width * step; i += element_size(type))
      if (type == Type::Float)
        write(&bytes[i], random.real(4));
      else if (type == Type::Short)
        write(&bytes[i], int16_t(random.extreme(-32768, 32767)));
      else
        bytes[i] = uint8_t(random.extreme(0, 255));
    return *this;
  }

  double at(int x, int channel) const {
    const uint8_t* from = &bytes[size_t(x * step + channel * element_size(type))];
    if (type == Type::Float) return read<float>(from);
    return type == Type::Short ? read<int16_t>(from) : *from ^ flip;
  }

  bool canaries_live() const {
    const int written = blocks_for(channels) * kBlock * element_size(type);
    for (int i = 0; i < int(bytes.size()); ++i)
      if ((i >= width * step || i % step >= written) && bytes[i] != kCanary) return false;
    return true;
  }
};

// Spends all that a 16-bit lane may hold, often on one sign, so that any overflow shows.
inline std::vector<int8_t> fullest_weights(int taps, int values, int run, Random& random) {
  std::vector<int8_t> weights;
  for (int tap = 0; tap < taps; ++tap)
    for (int start = 0; start < values; start += 4 * run) {
      int room[2][2] = {{128, 128}, {128, 128}}, parity_room[2] = {255, 255};
      const int favoured = random.between(0, 2);
      for (int i = start; i < std::min(start + 4 * run, values); ++i) {
        const int negative = favoured < 2 ? favoured : random.between(0, 1);
        int& left = room[i / 2 % 2][negative];
        const int size = std::min({random.between(0, 160 / run), left, parity_room[i % 2], 127});
        parity_room[i % 2] -= size;
        left -= size;
        weights.push_back(int8_t(negative ? -size : size));
      }
    }
  return weights;
}

}  // namespace es
