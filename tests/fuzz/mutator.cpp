// Most of a bundle is weights, and its structure is small integers. Most mutations go to those.
#include <cstdint>
#include <cstring>
#include <random>

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

extern "C" __attribute__((no_sanitize("coverage"))) size_t LLVMFuzzerCustomMutator(char* data,
                                                                                   size_t size,
                                                                                   size_t most,
                                                                                   unsigned seed) {
  std::minstd_rand random(seed);
  if (size < 20 || random() % 3 == 0) return LLVMFuzzerMutate(data, size, most);
  if (random() % 16 == 0) {
    data[16 + random() % 4] = char(random());  // the frame and the kernels; see target.cpp
    return size;
  }
  for (int tries = 0; tries < 1000; ++tries) {
    // Fields lie on multiples of four, until an array of bytes shifts them.
    char* const field = data + (random() % (size - 3) & (random() % 2 ? ~3ul : ~0ul));
    uint32_t value;
    std::memcpy(&value, field, 4);
    if (value > 255) continue;
    const uint32_t values[] = {value + 1, value - 1, uint32_t(random() % 4),
                               uint32_t(random() % 17), 1u << random() % 14};
    std::memcpy(field, &values[random() % 5], 4);
    return size;
  }
  return LLVMFuzzerMutate(data, size, most);
}
