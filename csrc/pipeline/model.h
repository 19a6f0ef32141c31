// Everything that a bundle says. It never changes, so pipelines on any thread may share it.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/format/program.h"

namespace es {

enum class Precision : int32_t { Auto, Fp32, Int8 };

enum class Task { Boxes, Embedding, Outputs };

struct InputSpec {
  Normalization normalization;     // blue, green, red
  std::array<uint8_t, 3> padding;  // the colour that normalises to zero
  bool red_first;                  // the channel order of the original network
  int align, min_side;
  int width, height;  // 0 unless one of the next two holds
  bool stretched;     // its authors stretch images to that size
  bool fixed;         // the network runs at that size alone
};

// Where one number of an anchor's prediction lies.
struct Column {
  int output, channel;
};

struct Anchor {
  float x, y;           // in cells, from the cell's corner
  float width, height;  // in input pixels
  std::vector<Column> scores, quality, box, landmarks;
};

struct Level {
  float stride;  // 0: the input's size over the grid's
  std::vector<Anchor> anchors;
};

enum class Squash : int32_t { None, Sigmoid, Softmax };

struct Thresholds {
  float score, nms;
};

struct DetectorSpec {
  bool distances;  // boxes are distances to four sides, not a centre and a size
  float gains[2];
  Squash score_squash, quality_squash;
  int landmark_count;
  Thresholds operating, evaluation;
  int max_pixels, coarse_side;
  float smallest_face, largest_face;  // in input pixels
  float second_look_face;             // the same; 0 for a model that takes none
  std::vector<Level> levels;
};

struct EmbeddingSpec {
  int length;
  std::string weights_id;  // the 32 bytes of the ONNX file's SHA-256
  // Rates, falling, each with the score that strangers exceed at that rate. It may be empty.
  std::vector<std::pair<double, double>> false_match_curve;
  std::string matching{};  // the MTCH section, if there is one, which a MatchSpec reads
};

// A description's sections, by their tags.
using Sections = std::map<std::string, std::string, std::less<>>;

struct Model {
  // The bundle inside an exported .tflite file has no program.
  Model(std::string_view bundle, Precision);
  // For a network that another back end runs.
  explicit Model(const Sections&);

  Task task() const { return detector ? Task::Boxes : embedding ? Task::Embedding : Task::Outputs; }

  const Kernels& kernels;
  std::string name;
  std::vector<std::string> classes;
  InputSpec input;
  std::optional<DetectorSpec> detector;
  std::optional<EmbeddingSpec> embedding;
  std::optional<Program> program;
  Precision precision = Precision::Fp32;
};

}  // namespace es
