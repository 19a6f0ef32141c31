// Runs whole models without Python, so that they can be tested under qemu and the sanitizers.
//
//   run_bundle BUNDLE fp32|int8 THREADS BGR_FILE WIDTH HEIGHT [MUTATIONS]
//
// It prints JSON: a checksum of the raw outputs and the faces, or else the embedding; and the
// allocations of a repeated frame. With MUTATIONS it runs that many damaged copies of the bundle,
// each with a mended checksum.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>

#include "pipeline/detector.h"
#include "pipeline/embedder.h"
#include "pipeline/evaluator.h"

namespace {

using namespace es;

std::atomic<long> allocations{0};

std::string read_file(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

uint32_t checksum(const std::vector<OutputMap>& maps) {
  std::vector<float> values;
  for (const OutputMap& map : maps)
    for (int y = 0; y < map.height; ++y)
      for (int x = 0; x < map.width; ++x)
        for (int c = 0; c < map.channels; ++c) values.push_back(map.at(y, x, c));
  return crc32({reinterpret_cast<const char*>(values.data()), 4 * values.size()});
}

DetectorOptions options_for(const Model& model, int threads) {
  return {{}, model.detector ? model.detector->operating : Thresholds{}, threads};
}

void report_embedding(const std::shared_ptr<Model>& model, int threads, const Image& image) {
  Embedder embedder(model, threads);
  embedder.embed(image);
  const long before = allocations;
  const std::vector<float>& values = embedder.embed(image);
  std::printf(R"({"isa": "%s", "allocations": %ld, "embedding": [)", model->kernels.name,
              allocations - before);
  for (size_t i = 0; i < values.size(); ++i) std::printf("%s%.8f", i ? ", " : "", values[i]);
  std::puts("]}");
}

void report(const std::string& bundle, Precision precision, int threads, const Image& image) {
  const auto model = std::make_shared<Model>(bundle, precision);
  if (model->embedding) return report_embedding(model, threads, image);
  const uint32_t outputs =
      checksum(Evaluator(model, threads).run(image, image.width, image.height));
  Detector detector(model, options_for(*model, threads));
  detector.detect(image);
  const long before = allocations;
  const Faces& faces = detector.detect(image);
  const long made = allocations - before;
  std::printf(R"({"isa": "%s", "outputs": %u, "allocations": %ld, "faces": [)", model->kernels.name,
              outputs, made);
  for (size_t i = 0; i < faces.size(); ++i) {
    const Box& box = faces.boxes[i];
    std::printf("%s[%f, %f, %f, %f, %f]", i ? ", " : "", box.x1, box.y1, box.x2, box.y2,
                faces.scores[i]);
  }
  std::puts("]}");
}

void mutate(const std::string& bundle, Precision precision, const Image& image, int count) {
  constexpr size_t kHeader = 20;
  // Small integers are the structure; the rest is mostly weights.
  std::vector<size_t> fields;
  for (size_t at = kHeader; at + 4 <= bundle.size(); ++at)
    if (ArrayView<uint32_t>{std::string_view(bundle).substr(at)}[0] < 100) fields.push_back(at);
  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < count; ++i) {
    std::string copy = bundle;
    for (unsigned changes = 1 + random() % 2; changes--;)
      copy[fields[random() % fields.size()]] = char(random() % (random() % 4 ? 5 : 256));
    const uint32_t crc = crc32(std::string_view(copy).substr(kHeader));
    std::memcpy(&copy[kHeader - 4], &crc, 4);
    try {
      const auto model = std::make_shared<Model>(copy, precision);
      if (model->embedding)
        Embedder(model, 1).embed(image);
      else
        Detector(model, options_for(*model, 1)).detect(image);
    } catch (const Error&) {
      ++refused;
    }
  }
  std::printf("{\"refused\": %d}\n", refused);
}

}  // namespace

__attribute__((noinline)) void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size ? size : 1)) return memory;
  throw std::bad_alloc();
}
void* operator new[](size_t size) { return operator new(size); }
__attribute__((noinline)) void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, size_t) noexcept { operator delete(memory); }

int main(int count, char** arguments) {
  if (count < 7) return 2;
  const std::string bundle = read_file(arguments[1]), pixels = read_file(arguments[4]);
  const Precision precision =
      std::string(arguments[2]) == "int8" ? Precision::Int8 : Precision::Fp32;
  Image image;
  image.width = std::atoi(arguments[5]);
  image.height = std::atoi(arguments[6]);
  for (size_t c = 0; c < 3; ++c)
    image.channels[c] = {
        reinterpret_cast<const uint8_t*>(pixels.data()) + c, {3}, {3 * image.width}};
  if (count > 7)
    mutate(bundle, precision, image, std::atoi(arguments[7]));
  else
    report(bundle, precision, std::atoi(arguments[3]), image);
}
