// Each test runs many seeded cases, on every instruction set that runs here.
#pragma once

#include <cstring>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/kernels.h"

#define CHECK(condition) \
  if (!(condition))      \
  throw std::runtime_error(__FILE__ ":" + std::to_string(__LINE__) + ": " #condition)

#define TEST(name, cases)                                                         \
  void name(const es::Kernels&, Random&);                                         \
  const bool name##_listed = (all_tests().push_back({#name, cases, name}), true); \
  void name(const es::Kernels& kernels, Random& random)

struct Random {
  std::mt19937 engine;

  int between(int lowest, int highest) {
    return lowest + int(engine() % unsigned(highest - lowest + 1));
  }
  float real(float reach = 1) { return reach * float(between(-100000, 100000)) / 100000; }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[between(0, int(choices.size()) - 1)];
  }
  // Often at the ends of its range, where saturation shows.
  int extreme(int lowest, int highest) {
    return among({lowest, highest, between(lowest, highest)});
  }
};

struct Test {
  const char* name;
  int cases;
  void (*run)(const es::Kernels&, Random&);
};

std::vector<Test>& all_tests();

template <class T>
T read(const uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write(uint8_t* to, T value) {
  std::memcpy(to, &value, sizeof value);
}
