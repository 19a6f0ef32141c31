#include "pipeline/embed/matcher.h"

#include <algorithm>

namespace es {
namespace {

// So many pairs of identical images are counted with a person's own, since few pairs say little.
constexpr double kCautiousPairs = 0.6;
constexpr size_t kSmallestCrowd = 5;

// The score that another image of the person would have, to judge by how alike theirs are.
double likeness(double images, double squared_sum) {
  const double pairs = images * (images - 1) / 2, cosines = (squared_sum - images) / 2;
  const double mean = std::max((cosines + kCautiousPairs) / (pairs + kCautiousPairs), 0.0);
  return mean / std::sqrt(mean + (1 - mean) / images);
}

[[noreturn]] void refuse() {
  throw Error(Fault::Image,
              "the image cannot be judged: it is too dark or blurred, or does not show what the "
              "model recognises");
}

}  // namespace

Matcher::Matcher(std::shared_ptr<const MatchSpec> spec, MatchOptions options)
    : spec_(std::move(spec)), options_(options) {
  if (!(options.false_match_rate > 0 && options.false_match_rate <= 0.1))
    throw Error(Fault::Argument, "false_match_rate must be above 0 and at most 0.1");
  if (options.threshold && !(std::abs(*options.threshold) <= 1))
    throw Error(Fault::Argument, "threshold must be a cosine, from -1 to 1");
}

Embedding Matcher::unit(const float* embedding) const {
  Embedding values(embedding, embedding + length());
  const float squares = dot(values, values);
  if (!std::isnormal(squares)) throw Error(Fault::Argument, "an embedding is zero or not finite");
  const float gain = 1 / std::sqrt(squares);
  for (float& value : values) value *= gain;
  return values;
}

bool Matcher::is_usable(const Embedding& embedding, std::vector<float>& doubts) const {
  doubts.clear();
  for (const Embedding& decoy : spec_->decoys) doubts.push_back(dot(decoy, embedding));
  return options_.threshold ||
         std::all_of(doubts.begin(), doubts.end(), [](float doubt) { return doubt <= 1; });
}

bool Matcher::is_usable(const float* embedding) const {
  std::vector<float> doubts;
  return is_usable(unit(embedding), doubts);
}

void Matcher::check_usable(const float* embedding) const {
  if (!is_usable(embedding)) refuse();
}

Embedding Matcher::direction(Embedding embedding) const {
  project_out(spec_->nuisance, embedding);
  normalize(embedding);
  return embedding;
}

void Matcher::add(int64_t id, const float* embeddings, size_t count) {
  if (!places_.count(id)) {
    people_.push_back({id, Embedding(length()), std::vector<float>(spec_->decoys.size())});
    places_[id] = people_.size() - 1;
  }
  Person& person = people_[places_[id]];
  std::vector<float> doubts;
  for (size_t i = 0; i < count; ++i) {
    Embedding embedding = unit(embeddings + i * length());
    if (!is_usable(embedding, doubts)) continue;
    add_scaled(person.sum, direction(std::move(embedding)), 1);
    add_scaled(person.doubts, doubts, 1);
    ++person.images;
    settle(person);
  }
}

void Matcher::settle(Person& person) const {
  const double images = double(person.images), squared_sum = dot(person.sum, person.sum);
  person.scale = squared_sum > 1e-8 ? float(1 / std::sqrt(squared_sum)) : 0;
  const auto doubt = [&](size_t decoys) {
    float most = 0;
    for (size_t i = 0; i < decoys; ++i) most = std::max(most, person.doubts[i]);
    return most / images;
  };
  // Blur takes away what is a person's own, and leaves what a camera gives to everybody.
  const double alike = likeness(images, squared_sum);
  person.margin = spec_->likeness.at(alike) + spec_->doubt.at(doubt(person.doubts.size())) +
                  spec_->blur.at(alike) * doubt(spec_->blur_decoys);
}

bool Matcher::remove(int64_t id) {
  const auto found = places_.find(id);
  if (found == places_.end()) return false;
  std::swap(people_[found->second], people_.back());
  places_[people_[found->second].id] = found->second;
  people_.pop_back();
  places_.erase(found);
  return true;
}

Matcher::Probe Matcher::prepare(const float* embedding) const {
  check_usable(embedding);
  return {direction(unit(embedding))};
}

// Each person is another chance for a stranger, and such chances at most add up.
double Matcher::base_z(size_t people) const {
  if (options_.threshold) return 0;
  if (spec_->curve.empty())
    throw Error(Fault::Model,
                "this model has no false-match curve. Give a fixed threshold, or measure a curve "
                "with `edgesight eval ears PEOPLE --model MODEL` and add it to the manifest");
  return fisher_z(score_at(spec_->curve, options_.false_match_rate / double(people))) +
         spec_->offset;
}

Match Matcher::judge(const Person& person, float score, double base, double least_margin) const {
  const double threshold =
      person.scale > 0 ? std::tanh(base + std::max(person.margin, least_margin)) : 1;
  return {person.id, std::clamp<double>(score, -1, 1), options_.threshold.value_or(threshold)};
}

Match Matcher::verify(int64_t id, const Probe& probe) const {
  const auto found = places_.find(id);
  if (found == places_.end()) throw not_enrolled(id);
  const Person& person = people_[found->second];
  return judge(person, dot(person.sum, probe.direction) * person.scale, base_z(1), 0);
}

std::vector<Match> Matcher::identify(const Probe& probe, size_t most) const {
  const double base = base_z(std::max<size_t>(size(), 1));
  std::vector<std::pair<float, size_t>> scores(size());
  double total = 0;
  for (size_t i = 0; i < size(); ++i) {
    scores[i] = {dot(people_[i].sum, probe.direction) * people_[i].scale, i};
    total += scores[i].first;
  }
  const auto end = scores.begin() + ptrdiff_t(std::min(most, size()));
  std::partial_sort(scores.begin(), end, scores.end(), [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first > b.first : people_[a.second].id < people_[b.second].id;
  });

  std::vector<Match> matches;
  for (auto each = scores.begin(); each != end; ++each) {
    const auto [score, place] = *each;
    // What a probe shares with everybody else, such as a camera, says nothing of who it is.
    const double shared =
        size() < kSmallestCrowd ? 0 : fisher_z((total - score) / double(size() - 1));
    Match match = judge(people_[place], score, base, shared);
    if (!matches.empty() && !options_.threshold)
      match.threshold = std::max(match.threshold, matches[0].score);
    matches.push_back(match);
  }
  return matches;
}

}  // namespace es
