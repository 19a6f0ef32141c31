// Runs whole models through the C API, so that they can be tested under qemu and the sanitizers.
//
//   run_bundle BUNDLE fp32|int8 THREADS BGR_FILE WIDTH HEIGHT
//
// It prints JSON: a checksum of the raw outputs and the faces, or else the embedding; and the
// allocations of a repeated frame.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "api/arguments.h"
#include "pipeline/evaluator.h"

namespace {

std::atomic<long> allocations{0};

std::string read_file(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void check(edgesight_status status) {
  if (status != EDGESIGHT_OK) throw std::runtime_error(edgesight_error_message());
}

template <class Call>
void run_twice(Call call) {
  check(call());
  const long before = allocations;
  check(call());
  std::printf(R"("allocations": %ld, )", allocations - before);
}

// The C API does not show these.
uint32_t output_checksum(const std::string& bundle, int precision, int threads,
                         const edgesight_image& image) {
  es::Evaluator evaluator(std::make_shared<es::Model>(bundle, es::Precision(precision)), threads);
  std::vector<float> values;
  for (const auto& map : evaluator.run(es::api::read_image(&image), image.width, image.height))
    for (int y = 0; y < map.height; ++y)
      for (int x = 0; x < map.width; ++x)
        for (int c = 0; c < map.channels; ++c) values.push_back(map.at(y, x, c));
  return es::crc32({reinterpret_cast<const char*>(values.data()), 4 * values.size()});
}

void report_embedding(const edgesight_model* model, int threads, const edgesight_image& image) {
  edgesight_recognizer* recognizer;
  check(edgesight_recognizer_create(model, threads, &recognizer));
  std::vector<float> values(edgesight_model_describe(model)->embedding_length);
  run_twice([&] { return edgesight_embed(recognizer, &image, values.data(), values.size()); });
  std::printf(R"("embedding": [)");
  for (size_t i = 0; i < values.size(); ++i) std::printf("%s%.8f", i ? ", " : "", values[i]);
  edgesight_recognizer_free(recognizer);
}

void report_faces(const edgesight_model* model, int threads, const edgesight_image& image) {
  edgesight_detector_options options{};
  options.struct_size = sizeof options;
  options.threads = threads;
  edgesight_detector* detector;
  check(edgesight_detector_create(model, &options, &detector));
  const edgesight_faces* faces;
  run_twice([&] { return edgesight_detect(detector, &image, &faces); });
  std::printf(R"("faces": [)");
  for (size_t i = 0; i < faces->count; ++i) {
    const edgesight_box& box = faces->boxes[i];
    std::printf("%s[%f, %f, %f, %f, %f]", i ? ", " : "", box.x1, box.y1, box.x2, box.y2,
                faces->confidences[i]);
  }
  edgesight_detector_free(detector);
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
  if (count != 7) return 2;
  const std::string bundle = read_file(arguments[1]), pixels = read_file(arguments[4]);
  const int precision = std::string(arguments[2]) == "int8" ? EDGESIGHT_INT8 : EDGESIGHT_FP32;
  const int threads = std::atoi(arguments[3]);
  edgesight_image image{};
  image.struct_size = sizeof image;
  image.width = std::atoi(arguments[5]);
  image.height = std::atoi(arguments[6]);
  image.format = EDGESIGHT_BGR;
  image.planes[0].data = pixels.data();

  edgesight_model* model;
  check(edgesight_model_load(bundle.data(), bundle.size(), precision, &model));
  std::printf(R"({"isa": "%s", )", edgesight_model_describe(model)->isa);
  if (edgesight_model_describe(model)->embedding_length) {
    report_embedding(model, threads, image);
  } else {
    std::printf(R"("outputs": %u, )", output_checksum(bundle, precision, threads, image));
    report_faces(model, threads, image);
  }
  std::puts("]}");
  edgesight_model_free(model);
}
