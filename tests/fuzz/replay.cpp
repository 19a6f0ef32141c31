// Stands in for libFuzzer with any compiler: it prints what becomes of each file.
#include <cstdio>
#include <fstream>
#include <iterator>

#include "target.h"

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i) {
    std::ifstream file(arguments[i], std::ios::binary);
    if (!file) return 2;
    std::fprintf(stderr, "%s\n", arguments[i]);
    std::puts(try_bundle({std::istreambuf_iterator<char>(file), {}}).c_str());
  }
}
