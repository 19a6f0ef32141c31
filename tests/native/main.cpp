#include <cstdio>

#include "check.h"
#include "engine/runtime/dispatch.h"

std::vector<Test>& all_tests() {
  static std::vector<Test> tests;
  return tests;
}

int main() {
  int failures = 0;
  for (const es::Kernels* kernels : es::runnable_kernels())
    for (const Test& test : all_tests()) {
      int seed = 0;
      try {
        for (; seed < test.cases; ++seed) {
          Random random{std::mt19937(unsigned(seed))};
          test.run(*kernels, random);
        }
        std::printf("ok %s %s\n", kernels->name, test.name);
      } catch (const std::exception& error) {
        std::printf("FAILED %s %s, seed %d: %s\n", kernels->name, test.name, seed, error.what());
        ++failures;
      }
    }
  return failures != 0;
}
