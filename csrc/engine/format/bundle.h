// The container of a packed model, and a reader that trusts nothing in it. See docs/bundles.md.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <string_view>
#include <vector>

#include "engine/error.h"

namespace es {

constexpr uint32_t kBundleVersion = 3;

// Throws unless the bundle's contents make sense.
void expect(bool condition, const char* what);

// An array inside a bundle, which may be at any alignment.
template <class T>
struct ArrayView {
  std::string_view bytes;

  size_t size() const { return bytes.size() / sizeof(T); }
  T operator[](size_t index) const {
    T value;
    std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
    return value;
  }
  std::vector<T> copy() const {
    std::vector<T> values(size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = (*this)[i];
    return values;
  }
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view take(size_t count);
  std::string_view blob() { return take(scalar<uint32_t>()); }
  int integer(int lowest, int highest, const char* what);
  float real(float lowest, float highest, const char* what);
  bool flag() { return integer(0, 1, "flag"); }

  template <class Enum>
  Enum choice(Enum last, const char* what) {
    return Enum(integer(0, int(last), what));
  }
  template <class T>
  T scalar() {
    return ArrayView<T>{take(sizeof(T))}[0];
  }
  // The count may be more than a 32-bit size_t holds.
  template <class T>
  ArrayView<T> array(uint64_t count, const char* what) {
    const std::string_view bytes = blob();
    expect(bytes.size() == count * sizeof(T), what);
    return {bytes};
  }

 private:
  std::string_view rest_;
};

// Checks the header and the checksum. It does not own the bytes.
class Bundle {
 public:
  explicit Bundle(std::string_view bytes);

  bool has(std::string_view tag) const { return sections_.count(tag); }
  Reader section(std::string_view tag) const;

 private:
  std::map<std::string_view, std::string_view> sections_;
};

uint32_t crc32(std::string_view bytes);

}  // namespace es
