#include "pipeline/detect/detector.h"

#include <algorithm>

#include "engine/runtime/stopwatch.h"

namespace es {
namespace {

const DetectorOptions& checked(const DetectorOptions& options, const Model& model) {
  options.check(model);
  return options;
}

double total_seconds(const std::vector<LayerCost>& layers) {
  double total = 0;
  for (const LayerCost& layer : layers) total += layer.seconds;
  return total;
}

}  // namespace

void DetectorOptions::check(const Model& model) const {
  if (!model.detector) throw Error(Fault::Model, model.name + " is not a face detector");
  sizing.check(model.input);
  check_thread_count(threads);
  if (!(thresholds.score >= 0 && thresholds.score <= 1))
    throw Error(Fault::Argument, "score_threshold must be from 0 to 1");
  if (!(thresholds.nms >= 0 && thresholds.nms <= 1))
    throw Error(Fault::Argument, "nms_threshold must be from 0 to 1");
}

Detector::Detector(std::shared_ptr<const Model> model, const DetectorOptions& options,
                   std::unique_ptr<Network> network)
    : model_(std::move(model)),
      options_(checked(options, *model_)),
      network_(network ? std::move(network)
                       : std::make_unique<NativeNetwork>(*model_, options.threads)),
      rows_(*model_, options.threads),
      decoder_(*model_),
      second_look_(*model_, options.sizing),
      nms_(model_->kernels) {}

const Faces& Detector::detect(const Image& image, Profile* profile) {
  plan(image, image.width, image.height);
  return run_passes(image, profile);
}

const Faces& Detector::detect_near(const Image& image, const std::vector<Box>& faces) {
  plan(image, image.width, image.height);
  narrow_passes(*model_, faces, passes_);
  return run_passes(image, nullptr);
}

const Faces& Detector::detect_reduced(const Image& image, int original_width, int original_height) {
  check_image_size(original_width, original_height);
  plan(image, original_width, original_height);
  return run_passes(image, nullptr);
}

void Detector::plan(const Image& image, int width, int height) {
  image.check();
  plan_passes(*model_, options_.sizing, width, height, passes_);
  width_ = float(width);
  height_ = float(height);
}

const Faces& Detector::run_passes(const Image& image, Profile* profile) {
  network_->record_costs(profile ? &profile->layers : nullptr);
  candidates_.clear();
  starts_.assign(1, 0);
  first_coarse_ = 0;
  const float wanted = options_.thresholds.score;
  const float least = second_look_.most_looks(passes_) ? SecondLook::kLeastScore : wanted;
  for (const Pass& pass : passes_) {
    const bool whole = float(pass.source.width) == width_ && float(pass.source.height) == height_;
    // A reduced image has fewer pixels than the plan.
    const Rect read = whole ? Rect{0, 0, image.width, image.height} : pass.source;
    run_pass(image, pass, read, std::min(least, wanted), candidates_, profile);
    if (!whole) drop_cut_faces(pass.source, starts_.back());
    starts_.push_back(candidates_.size());
    if (pass.keeps_from == 0) first_coarse_ = candidates_.size();
  }
  return merge(image, {}, profile);
}

void Detector::run_pass(const Image& image, const Pass& pass, const Rect& read, float threshold,
                        Faces& found, Profile* profile) {
  const std::vector<OutputMap>* maps = nullptr;
  {
    const Stopwatch stopwatch(profile ? &profile->network : nullptr);
    Pass reading = pass;
    reading.source = read;
    rows_.begin(image, reading);
    maps = &network_->run(rows_, pass.width, pass.height);
  }
  const double before = profile ? total_seconds(profile->layers) : 0;
  {
    const Stopwatch stopwatch(profile ? &profile->decoding : nullptr);
    decoder_.decode(*network_, *maps, pass, threshold, found);
  }
  if (profile) {
    // Deferred layers run during decoding, but belong to the network.
    const double deferred = total_seconds(profile->layers) - before;
    profile->network += deferred;
    profile->decoding -= deferred;
  }
}

// A region's edge may run through a neighbour, whose own region gives the true box.
void Detector::drop_cut_faces(const Rect& region, size_t first) {
  const float left = float(region.x), right = float(region.x + region.width);
  const float top = float(region.y), bottom = float(region.y + region.height);
  for (size_t i = first; i < candidates_.size(); ++i) {
    const Box& box = candidates_.boxes[i];
    const float rim = 0.1f * (box.x2 - box.x1);
    if ((left > 0 && box.x1 < left + rim) || (right < width_ && box.x2 > right - rim) ||
        (top > 0 && box.y1 < top + rim) || (bottom < height_ && box.y2 > bottom - rim))
      candidates_.scores[i] = -1;
  }
}

// A finer pass sees only a part of a huge face, and often takes that for a face. A much smaller
// box is kept: it may be someone in front of a poster.
void Detector::drop_fragments() {
  const Box* boxes = candidates_.boxes.data();
  float* scores = scores_.data();
  const size_t count = candidates_.size(), first_coarse = first_coarse_;
  for (const int32_t kept :
       nms_.run({boxes + first_coarse, scores + first_coarse, nullptr, count - first_coarse},
                options_.thresholds.nms, options_.thresholds.score)) {
    const Box& whole = boxes[first_coarse + size_t(kept)];
    const float whole_area = area(whole), whole_score = scores[first_coarse + size_t(kept)];
    for (size_t i = 0; i < count; ++i) {
      const float part = area(boxes[i]);
      if (part < 0.6f * whole_area && 40 * part > whole_area &&
          shared_area(boxes[i], whole) > 0.7f * part && whole_score > 0.9f * scores[i])
        scores[i] = -1;
    }
  }
}

const Faces& Detector::merge(const Image& image, const std::vector<size_t>& left_out,
                             Profile* profile) {
  {
    const Stopwatch stopwatch(profile ? &profile->nms : nullptr);
    scores_ = candidates_.scores;
    for (const size_t pass : left_out)
      std::fill(scores_.data() + starts_.at(pass), scores_.data() + starts_.at(pass + 1), -1.0f);
    if (first_coarse_ < candidates_.size() && options_.thresholds.nms < 1) drop_fragments();
    suppress(candidates_, scores_, 0, faces_);
  }
  if (second_look_.most_looks(passes_)) {
    look_again(image, profile);
    const Stopwatch stopwatch(profile ? &profile->nms : nullptr);
    std::swap(faces_, seen_);
    suppress(seen_, seen_.scores, options_.thresholds.score, faces_);
  }
  return faces_;
}

void Detector::suppress(const Faces& all, const std::vector<float>& scores, float threshold,
                        Faces& kept) {
  const size_t values = 2 * size_t(model_->detector->landmark_count);
  kept.clear();
  for (const int32_t kept_index : nms_.run({all.boxes.data(), scores.data(), nullptr, all.size()},
                                           options_.thresholds.nms, threshold)) {
    const size_t index = size_t(kept_index);
    const Box& box = all.boxes[index];
    const Box inside{std::max(box.x1, 0.0f), std::max(box.y1, 0.0f), std::min(box.x2, width_),
                     std::min(box.y2, height_)};
    if (inside.x2 - inside.x1 < 1 || inside.y2 - inside.y1 < 1) continue;
    kept.boxes.push_back(inside);
    kept.scores.push_back(all.scores[index]);
    kept.classes.push_back(all.classes[index]);
    const float* landmarks = all.landmarks.data() + index * values;
    kept.landmarks.insert(kept.landmarks.end(), landmarks, landmarks + values);
  }
}

void Detector::look_again(const Image& image, Profile* profile) {
  const float across = float(image.width) / width_, down = float(image.height) / height_;
  for (const auto& choice : second_look_.choose(faces_, passes_, options_.thresholds.score)) {
    const Box& box = faces_.boxes[choice.face];
    const Box in_image{box.x1 * across, box.y1 * down, box.x2 * across, box.y2 * down};
    const Pass pass = second_look_.pass_for(in_image, image.width, image.height);
    seen_.clear();
    run_pass(image, pass, pass.source, SecondLook::kLeastScore, seen_, profile);
    seen_.scale(1 / across, 1 / down);
    SecondLook::blend(choice, seen_, faces_);
  }
}

}  // namespace es
