#include "engine/format/bundle.h"

#include <array>

namespace es {

void expect(bool condition, const char* what) {
  if (!condition) throw Error(Fault::Model, std::string("the bundle is malformed: bad ") + what);
}

std::string_view Reader::take(size_t count) {
  expect(count <= rest_.size(), "length");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

int Reader::integer(int lowest, int highest, const char* what) {
  const int32_t value = scalar<int32_t>();
  expect(value >= lowest && value <= highest, what);
  return value;
}

float Reader::real(float lowest, float highest, const char* what) {
  const float value = scalar<float>();
  expect(value >= lowest && value <= highest, what);
  return value;
}

uint32_t crc32(std::string_view bytes) {
  // Eight tables take eight bytes a step, which keeps the check out of the start-up time.
  static const auto tables = [] {
    std::array<std::array<uint32_t, 256>, 8> made{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : made) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320u : 0);
        table[byte] = crc;
      }
    }
    return made;
  }();
  uint32_t crc = ~0u;
  const ArrayView<uint64_t> words{bytes};
  for (size_t i = 0; i < words.size(); ++i) {
    const uint64_t word = words[i] ^ crc;
    crc = 0;
    for (size_t byte = 0; byte < 8; ++byte) crc ^= tables[7 - byte][(word >> 8 * byte) & 255];
  }
  for (const char byte : bytes.substr(8 * words.size()))
    crc = (crc >> 8) ^ tables[0][(crc ^ uint8_t(byte)) & 255];
  return ~crc;
}

Bundle::Bundle(std::string_view bytes) {
  constexpr std::string_view kMagic =
      "\x89"
      "ESB\r\n\x1a\n";
  if (bytes.size() < kMagic.size() + 12 || bytes.substr(0, kMagic.size()) != kMagic)
    throw Error(Fault::Model, "this is not an edgesight bundle; make one with `edgesight pack`");
  Reader header(bytes.substr(kMagic.size(), 12));
  const uint32_t version = header.scalar<uint32_t>(), size = header.scalar<uint32_t>();
  const uint32_t checksum = header.scalar<uint32_t>();
  const std::string_view body = bytes.substr(kMagic.size() + 12);
  if (version == 0 || version > kBundleVersion)
    throw Error(Fault::Model, "the bundle has format version " + std::to_string(version) +
                                  ", and this edgesight reads up to " +
                                  std::to_string(kBundleVersion) + "; upgrade edgesight");
  if (body.size() < size)
    throw Error(Fault::Model,
                "the bundle is cut short by " + std::to_string(size - body.size()) + " bytes");
  if (body.size() > size || crc32(body) != checksum)
    throw Error(Fault::Model, "the bundle is damaged: its checksum does not match");
  for (Reader reader(body); !reader.done();) {
    const std::string_view tag = reader.take(4);
    sections_.emplace(tag, reader.blob());
  }
}

Reader Bundle::section(std::string_view tag) const {
  if (!has(tag)) throw Error(Fault::Model, "the bundle has no " + std::string(tag) + " section");
  return Reader(sections_.at(tag));
}

}  // namespace es
