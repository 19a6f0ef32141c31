// Decides whose an embedding is. docs/matching.md explains the rule. Const calls may run at once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "engine/error.h"
#include "pipeline/embed/match_spec.h"

namespace es {

constexpr double kDefaultFalseMatchRate = 0.01;

struct MatchOptions {
  double false_match_rate = kDefaultFalseMatchRate;
  std::optional<double> threshold;  // takes the place of the whole rule, its refusals too
};

struct Match {
  int64_t person;
  double score, threshold;

  bool accepted() const { return score > threshold; }
};

inline Error not_enrolled(int64_t person) {
  return {Fault::Argument, "person " + std::to_string(person) + " is not enrolled"};
}

class Matcher {
 public:
  // An embedding that is ready to be compared.
  struct Probe {
    Embedding direction;
  };

  Matcher(std::shared_ptr<const MatchSpec>, MatchOptions);

  size_t length() const { return spec_->length; }
  size_t size() const { return people_.size(); }

  // Embeddings have length() values, at any scale. One that resembles a decoy is not usable.
  bool is_usable(const float* embedding) const;
  void check_usable(const float* embedding) const;

  // Adds to a new or known person. An embedding that is not usable counts for nothing.
  void add(int64_t person, const float* embeddings, size_t count);
  // Returns whether they were known.
  bool remove(int64_t person);

  // Refuses an embedding that is not usable.
  Probe prepare(const float* embedding) const;
  Match verify(int64_t person, const Probe&) const;
  // The likeliest people, best first. If any is accepted, the first is.
  std::vector<Match> identify(const Probe&, size_t most) const;

 private:
  struct Person {
    int64_t id;
    Embedding sum;              // of their images' directions
    std::vector<float> doubts;  // the sums of their images' products with each decoy
    size_t images = 0;
    float scale = 0;    // makes `sum` a unit
    double margin = 0;  // what their threshold adds to the curve's, in Fisher's z
  };

  Embedding unit(const float* embedding) const;
  bool is_usable(const Embedding&, std::vector<float>& doubts) const;
  Embedding direction(Embedding) const;
  void settle(Person&) const;
  double base_z(size_t people) const;
  Match judge(const Person&, float score, double base, double least_margin) const;

  std::shared_ptr<const MatchSpec> spec_;
  MatchOptions options_;
  std::vector<Person> people_;
  std::unordered_map<int64_t, size_t> places_;
};

}  // namespace es
