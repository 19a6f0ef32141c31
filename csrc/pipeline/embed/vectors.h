// Arithmetic on embeddings.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

namespace es {

using Embedding = std::vector<float>;

// A cosine on a scale that has no ends, so that no sum on it leads past a cosine of 1.
inline double fisher_z(double cosine) {
  return std::atanh(std::clamp(cosine, -0.999999, 0.999999));
}

inline float dot(const Embedding& a, const Embedding& b) {
  // Four sums of four lanes keep up with memory, on every CPU's baseline instructions.
  using Lanes = float __attribute__((vector_size(16)));
  const auto product = [&](size_t at) {
    Lanes x, y;
    std::memcpy(&x, &a[at], sizeof x);
    std::memcpy(&y, &b[at], sizeof y);
    return x * y;
  };
  Lanes first{}, second{}, third{}, fourth{};
  size_t i = 0;
  for (; i + 16 <= a.size(); i += 16) {
    first += product(i);
    second += product(i + 4);
    third += product(i + 8);
    fourth += product(i + 12);
  }
  first += second + third + fourth;
  float sum = first[0] + first[1] + first[2] + first[3];
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

inline void add_scaled(Embedding& to, const Embedding& from, float scale) {
  for (size_t i = 0; i < to.size(); ++i) to[i] += scale * from[i];
}

// Returns the length that it had. What is too short to have a direction becomes zeros.
inline float normalize(Embedding& values) {
  const float length = std::sqrt(dot(values, values)), gain = length > 1e-4f ? 1 / length : 0;
  for (float& value : values) value *= gain;
  return length;
}

// The directions are orthonormal.
inline void project_out(const std::vector<Embedding>& directions, Embedding& values) {
  for (const Embedding& direction : directions)
    add_scaled(values, direction, -dot(values, direction));
}

}  // namespace es
