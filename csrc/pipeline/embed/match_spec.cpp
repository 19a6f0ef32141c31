#include "pipeline/embed/match_spec.h"

#include <algorithm>

#include "engine/format/bundle.h"

namespace es {
namespace {

constexpr int kMostDirections = 64;
constexpr double kSteepSlope = 0.3;  // of z for each decade, where a curve is too short to show one
constexpr double kDefaultLikenessRate = 0.03;
constexpr float kDefaultLikenessGain = 1.3f;

Ramp read_ramp(Reader& reader) {
  return {reader.real(-1, 1, "ramp start"), reader.real(0, 10, "ramp gain")};
}

Embedding read_direction(Reader& reader, size_t length) {
  const std::vector<int8_t> bytes = reader.array<int8_t>(length, "direction length").copy();
  Embedding direction(bytes.begin(), bytes.end());
  expect(normalize(direction) > 0, "direction");
  return direction;
}

}  // namespace

double score_at(const FalseMatchCurve& curve, double rate) {
  const auto z = [&](size_t i) { return fisher_z(curve[i].second); };
  const auto slope = [&](size_t from, size_t to) {
    return (z(to) - z(from)) / std::log10(curve[from].first / curve[to].first);
  };
  const auto along = [&](size_t i, double rise) {
    return std::tanh(z(i) + rise * std::log10(curve[i].first / rate));
  };
  const size_t last = curve.size() - 1;
  for (size_t i = 0; i <= last; ++i)
    if (rate >= curve[i].first) return along(i, i ? slope(i - 1, i) : 0);
  // Past the curve the tail is taken as exponential, at the steepest slope to the last point.
  double steepest = 0;
  for (size_t i = 0; i < last; ++i) steepest = std::max(steepest, slope(i, last));
  return along(last, steepest > 0 ? steepest : kSteepSlope);
}

MatchSpec::MatchSpec(int embedding_length, FalseMatchCurve measured, std::string_view section)
    : length(size_t(embedding_length)), curve(std::move(measured)) {
  if (section.empty()) {
    if (!curve.empty())
      likeness = {float(score_at(curve, kDefaultLikenessRate)), kDefaultLikenessGain};
    return;
  }
  Reader reader(section);
  offset = reader.real(-1, 1, "offset");
  likeness = read_ramp(reader);
  doubt = read_ramp(reader);
  blur = read_ramp(reader);
  blur_decoys = size_t(reader.integer(0, kMostDirections, "blur decoy count"));
  for (int count = reader.integer(0, kMostDirections, "nuisance count"); count--;) {
    Embedding direction = read_direction(reader, length);
    project_out(nuisance, direction);
    expect(normalize(direction) > 0.1f, "nuisance direction");
    nuisance.push_back(std::move(direction));
  }
  for (int count = reader.integer(0, kMostDirections, "decoy count"); count--;) {
    const float limit = reader.real(0.01f, 1, "decoy limit");
    for (float& value : decoys.emplace_back(read_direction(reader, length))) value /= limit;
  }
  expect(blur_decoys <= decoys.size(), "blur decoy count");
}

}  // namespace es
