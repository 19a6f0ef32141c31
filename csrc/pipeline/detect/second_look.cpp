#include "pipeline/detect/second_look.h"

#include <algorithm>
#include <cmath>

#include "pipeline/detect/nms.h"

namespace es {
namespace {

constexpr float kFacesAcross = 2.4f;  // the crop shows this much around the face
constexpr double kShareOfWork = 0.12;
// A face that the passes showed well is seldom real below the first, or false above the second.
constexpr float kLeastShownScore = 0.22f, kSureScore = 0.7f;
constexpr float kSameFaceIou = 0.35f;
// The second score counts for more where shrinking had hidden the face.
constexpr float kWeight = 0.35f, kWeightIfHidden = 0.8f;

float size_of(const Box& box) { return std::sqrt(area(box)); }

}  // namespace

SecondLook::SecondLook(const Model& model, const Sizing& sizing) : model_(model) {
  const InputSpec& input = model.input;
  const float face = model.detector->second_look_face;
  if (face > 0 && !input.fixed && sizing.mode == SizeMode::Auto && sizing.max_pixels == 0)
    side_ = round_up(std::max(int(kFacesAcross * face), input.min_side), input.align);
}

size_t SecondLook::most_looks(const std::vector<Pass>& passes) const {
  if (side_ == 0) return 0;
  double pixels = 0;
  for (const Pass& pass : passes) pixels += double(pass.width) * pass.height;
  return size_t(kShareOfWork * pixels / side_ / side_);
}

const std::vector<SecondLook::Choice>& SecondLook::choose(const Faces& faces,
                                                          const std::vector<Pass>& passes,
                                                          float threshold) {
  const DetectorSpec& spec = *model_.detector;
  const float found_from = smallest_face(model_, passes);
  choices_.clear();
  for (size_t i = 0; i < faces.size(); ++i) {
    const float score = faces.scores[i], size = size_of(faces.boxes[i]);
    // From 0, for a face that the passes showed well enough, or as well as the image does, to 1.
    const float hidden = std::clamp(
        std::min(2 * found_from / size, found_from / spec.smallest_face) - 1, 0.0f, 1.0f);
    if (score < kLeastShownScore + hidden * (kLeastScore - kLeastShownScore) || score > kSureScore)
      continue;
    const float doubt = score * (kSureScore - score) * std::min(size, 1.6f * spec.second_look_face);
    choices_.push_back({i, doubt, kWeight + hidden * (kWeightIfHidden - kWeight)});
  }
  const auto last = choices_.begin() + ptrdiff_t(std::min(choices_.size(), most_looks(passes)));
  std::partial_sort(choices_.begin(), last, choices_.end(), [](const Choice& a, const Choice& b) {
    return a.doubt != b.doubt ? a.doubt > b.doubt : a.face < b.face;
  });
  const auto hopeless = [&](const Choice& choice) {
    return (1 - choice.weight) * faces.scores[choice.face] + choice.weight < threshold;
  };
  choices_.erase(std::remove_if(choices_.begin(), last, hopeless), choices_.end());
  return choices_;
}

Pass SecondLook::pass_for(const Box& box, int width, int height) const {
  const double scale = model_.detector->second_look_face / std::max(size_of(box), 1.0f);
  struct Span {
    int source, source_length, content, content_length;
  };
  // The face stays in the middle. What lies outside the image is padding.
  const auto span = [&](double centre, int length) {
    const double start = centre - side_ / scale / 2;
    const int first = int(std::clamp(std::round(start), 0.0, length - 1.0));
    const int end = int(std::clamp(std::round(start + side_ / scale), first + 1.0, double(length)));
    const int content = int(std::clamp(std::round((first - start) * scale), 0.0, side_ - 1.0));
    const double shown =
        std::clamp(std::round((end - first) * scale), 1.0, double(side_ - content));
    return Span{first, end - first, content, int(shown)};
  };
  const Span x = span((box.x1 + box.x2) / 2, width), y = span((box.y1 + box.y2) / 2, height);
  const int mirrored_left = side_ - x.content - x.content_length;
  return {{x.source, y.source, x.source_length, y.source_length},
          {mirrored_left, y.content, x.content_length, y.content_length},
          side_,
          side_,
          true};
}

void SecondLook::blend(const Choice& choice, const Faces& seen, Faces& faces) {
  Box& box = faces.boxes[choice.face];
  size_t best = 0;
  float second = 0;
  for (size_t i = 0; i < seen.size(); ++i) {
    const float shared = shared_area(seen.boxes[i], box);
    const bool same = shared > kSameFaceIou * (area(seen.boxes[i]) + area(box) - shared);
    if (same && seen.scores[i] > second) second = seen.scores[best = i];
  }
  float& score = faces.scores[choice.face];
  if (second > 0) {
    const float share = second / (score + second);
    const auto move = [&](float& value, float to) { value += share * (to - value); };
    for (const auto edge : {&Box::x1, &Box::y1, &Box::x2, &Box::y2})
      move(box.*edge, seen.boxes[best].*edge);
    const size_t values = seen.landmarks.size() / seen.size();
    for (size_t i = 0; i < values; ++i)
      move(faces.landmarks[choice.face * values + i], seen.landmarks[best * values + i]);
  }
  score += choice.weight * (second - score);
}

}  // namespace es
