#include "pipeline/model.h"

#include <algorithm>
#include <cmath>

#include "engine/runtime/dispatch.h"

namespace es {
namespace {

constexpr int kMaxSide = 8192;

InputSpec read_input(Reader reader) {
  InputSpec input{};
  for (size_t c = 0; c < 3; ++c) {
    const float mean = reader.real(0, 255, "mean"), deviation = reader.real(1e-3f, 1e4f, "std");
    input.normalization.gain[c] = 1 / deviation;
    input.normalization.offset[c] = -mean / deviation;
    input.padding[c] = uint8_t(mean + 0.5f);
  }
  input.red_first = reader.flag();
  input.align = reader.integer(1, 256, "alignment");
  input.min_side = reader.integer(1, 1024, "smallest side");
  input.width = reader.integer(0, kMaxSide, "width");
  input.height = reader.integer(input.width ? 1 : 0, input.width ? kMaxSide : 0, "height");
  input.stretched = reader.integer(0, input.width ? 1 : 0, "published size");
  input.fixed = reader.integer(0, input.width ? 1 : 0, "fixed size");
  return input;
}

std::vector<Column> read_columns(Reader& reader, int count) {
  std::vector<Column> columns(static_cast<size_t>(count));
  for (Column& column : columns) {
    column.output = reader.integer(0, 2047, "output index");
    column.channel = reader.integer(0, 4095, "output channel");
  }
  return columns;
}

Thresholds read_thresholds(Reader& reader) {
  return {reader.real(0, 1, "threshold"), reader.real(0, 1, "threshold")};
}

DetectorSpec read_detector(Reader reader, int class_count) {
  DetectorSpec spec{};
  spec.distances = reader.flag();
  for (float& gain : spec.gains) gain = reader.real(-1e4f, 1e4f, "variance");
  spec.score_squash = reader.choice(Squash::Softmax, "score activation");
  const bool has_quality = reader.flag();
  spec.quality_squash = reader.choice(Squash::Sigmoid, "quality activation");
  spec.landmark_count = reader.integer(0, 128, "landmark count");
  spec.operating = read_thresholds(reader);
  spec.evaluation = read_thresholds(reader);
  spec.max_pixels = reader.integer(1024, kMaxSide * kMaxSide, "pixel cap");
  spec.coarse_side = reader.integer(16, 1024, "coarse side");
  spec.smallest_face = reader.real(1, kMaxSide, "face size");
  spec.largest_face = reader.real(4 * spec.smallest_face, kMaxSide, "face size");
  for (int levels = reader.integer(1, 16, "level count"); levels--;) {
    Level& level = spec.levels.emplace_back();
    level.stride = reader.real(0, kMaxSide, "stride");
    for (int anchors = reader.integer(1, 64, "anchor count"); anchors--;) {
      Anchor& anchor = level.anchors.emplace_back();
      for (float* value : {&anchor.x, &anchor.y, &anchor.width, &anchor.height})
        *value = reader.real(-kMaxSide, kMaxSide, "anchor");
      anchor.scores = read_columns(reader, class_count + (spec.score_squash == Squash::Softmax));
      anchor.quality = read_columns(reader, has_quality);
      anchor.box = read_columns(reader, 4);
      anchor.landmarks = read_columns(reader, 2 * spec.landmark_count);
    }
  }
  return spec;
}

EmbeddingSpec read_embedding(Reader reader, const InputSpec& input) {
  expect(input.fixed && std::min(input.width, input.height) >= 32 &&
             std::max(input.width, input.height) <= 1024,
         "input size");
  EmbeddingSpec spec{reader.integer(2, 4096, "embedding length"), std::string(reader.take(32)), {}};
  std::pair<double, double> last{1, -1};
  for (int points = reader.integer(0, 64, "curve length"); points--;) {
    const double rate = reader.scalar<double>(), score = reader.scalar<double>();
    expect(rate > 0 && rate < last.first && score >= last.second && score <= 1, "curve");
    spec.false_match_curve.push_back(last = {rate, score});
  }
  return spec;
}

struct LooseSections {
  const Sections& sections;

  bool has(const char* tag) const { return sections.count(tag); }
  Reader section(const char* tag) const { return Reader(sections.at(tag)); }
};

template <class Container>
void read_description(const Container& from, Model& model) {
  Reader names = from.section("NAME");
  model.name = names.blob();
  for (int count = names.integer(0, 256, "class count"); count--;)
    model.classes.emplace_back(names.blob());
  model.input = read_input(from.section("INPT"));
  if (from.has("DETC")) {
    expect(!model.classes.empty(), "class count");
    model.detector = read_detector(from.section("DETC"), int(model.classes.size()));
    if (from.has("LOOK"))
      model.detector->second_look_face = from.section("LOOK").real(8, 256, "second look");
  } else if (from.has("EMBD")) {
    model.embedding = read_embedding(from.section("EMBD"), model.input);
    if (from.has("MTCH")) model.embedding->matching = from.section("MTCH").blob();
  }
}

}  // namespace

Model::Model(const Sections& sections) : kernels(selected_kernels()) {
  read_description(LooseSections{sections}, *this);
}

Model::Model(std::string_view bytes, Precision wanted) : kernels(selected_kernels()) {
  const Bundle bundle(bytes);
  read_description(bundle, *this);
  if (wanted == Precision::Auto) {
    if (!bundle.has("FP32") && !bundle.has("INT8")) return;
    const bool better =
        bundle.has("INT8") && bundle.section("INT8").flag() && kernels.fast_integers;
    wanted = better || !bundle.has("FP32") ? Precision::Int8 : Precision::Fp32;
  }
  precision = wanted;
  const bool integers = precision == Precision::Int8;
  if (!bundle.has(integers ? "INT8" : "FP32"))
    throw Error(Fault::Model, integers ? "the model has no int8 form; make one with `edgesight "
                                         "pack --calibrate DIR`, or use precision fp32"
                                       : "the bundle was packed without its fp32 form");
  Reader reader = bundle.section(integers ? "INT8" : "FP32");
  if (integers) reader.flag();  // whether it is accurate enough for Auto
  program.emplace(reader, kernels);
}

}  // namespace es
