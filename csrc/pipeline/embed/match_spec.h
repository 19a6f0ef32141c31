// What is particular to one model in judging its embeddings. See docs/matching.md.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/embed/vectors.h"

namespace es {

// Rates, falling, each with the score that strangers exceed at that rate.
using FalseMatchCurve = std::vector<std::pair<double, double>>;

// The curve must not be empty. Past its end, the score is extrapolated.
double score_at(const FalseMatchCurve&, double rate);

// How far a threshold rises, in Fisher's z, with some measure of a person's images.
struct Ramp {
  float from, gain;

  double at(double measure) const { return measure > from ? gain * (measure - from) : 0; }
};

struct MatchSpec {
  // `section` is a bundle's MTCH section. Without one, the defaults are cautious.
  MatchSpec(int length, FalseMatchCurve, std::string_view section);

  size_t length;
  FalseMatchCurve curve;
  float offset = 0;  // in Fisher's z, from the curve
  Ramp likeness{}, doubt{}, blur{};
  size_t blur_decoys = 0;           // so many of the first decoys are of blurred images
  std::vector<Embedding> nuisance;  // orthonormal; poor images differ from good ones here
  std::vector<Embedding> decoys;    // a product over 1 with one of these is refused
};

}  // namespace es
