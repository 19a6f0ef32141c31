// Turns a network's maps into faces in source pixels. Only anchors whose score passes are decoded.
#pragma once

#include "pipeline/image/pass.h"
#include "pipeline/network.h"

namespace es {

struct Faces {
  std::vector<Box> boxes;
  std::vector<float> scores;
  std::vector<int32_t> classes;
  std::vector<float> landmarks;  // x, y, x, y, ...; the same number for each face

  size_t size() const { return scores.size(); }
  void clear();
  void scale(float across, float down);
};

// Priors are centre x, centre y, width and height; each has `points` pairs of deltas.
void decode_landmarks(const float* deltas, const float* priors, size_t count, size_t points,
                      float gain, float* landmarks);

class Decoder {
 public:
  explicit Decoder(const Model& model) : spec_(*model.detector), kernels_(model.kernels) {}

  // Appends to `faces`.
  void decode(Network&, const std::vector<OutputMap>&, const Pass&, float threshold, Faces& faces);

 private:
  struct Survivor {
    const Anchor* anchor;
    int x, y;
    float score;
    int32_t label;
  };

  void find_survivors(const Level&, const std::vector<OutputMap>&, float threshold);
  void complete_rows(Network&, const Level&);
  void read_predictions(const Level&, const std::vector<OutputMap>&, const Pass&);
  void decode_boxes();
  void append(const Pass&, Faces&) const;

  const DetectorSpec& spec_;
  const Kernels& kernels_;
  std::vector<Survivor> survivors_;
  std::vector<float> margins_, priors_, deltas_, boxes_, landmark_deltas_, landmarks_;
  std::vector<int> completed_;
};

}  // namespace es
