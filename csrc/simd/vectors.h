// Vector types and the operations that compilers already get right on every instruction set.
// The including header defines ES_VECTOR_BYTES.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#define ES_INLINE inline __attribute__((always_inline))
#define ES_INLINE_LAMBDA __attribute__((always_inline))
#define ES_UNROLL _Pragma("GCC unroll 32")

namespace es::ES_ISA {

constexpr int kLanes = ES_VECTOR_BYTES / 4;
// A 16-bit vector never spans more than one block of 16 channels.
constexpr int kShortLanes = kLanes == 4 ? 8 : 16;

typedef float F32 __attribute__((vector_size(ES_VECTOR_BYTES)));
typedef int32_t I32 __attribute__((vector_size(ES_VECTOR_BYTES)));
typedef int16_t I16 __attribute__((vector_size(2 * kShortLanes)));
typedef uint64_t U64 __attribute__((vector_size(2 * kShortLanes)));
typedef uint8_t U8 __attribute__((vector_size(16)));
typedef int8_t I8 __attribute__((vector_size(16)));

template <class V>
ES_INLINE V load(const void* from) {
#ifdef ES_ISA_NEON_V7  // where GCC moves unaligned vectors through integer registers
  if constexpr (sizeof(V) == 16) return V(vld1q_u8(static_cast<const uint8_t*>(from)));
#endif
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
ES_INLINE void store(void* to, V value) {
#ifdef ES_ISA_NEON_V7
  if constexpr (sizeof(V) == 16) return vst1q_u8(static_cast<uint8_t*>(to), uint8x16_t(value));
#endif
  std::memcpy(to, &value, sizeof value);
}

template <class V, class Scalar>
ES_INLINE V splat(Scalar value) {
  return value - V{};  // unlike x + 0, x - 0 is exactly x for floats, so it costs nothing
}

// For magnitudes below 2^22. Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
ES_INLINE I32 rounded(F32 x) { return I32(x + 12582912.0f) - 0x4B400000; }

ES_INLINE I32 lane_numbers() {
  constexpr int32_t kNumbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<I32>(kNumbers);
}

template <class V>
ES_INLINE V lesser(V a, V b) {
  return a < b ? a : b;
}

template <class V>
ES_INLINE V greater(V a, V b) {
  return a > b ? a : b;
}

}  // namespace es::ES_ISA
