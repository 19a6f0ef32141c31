#include "pipeline/detect/decode.h"

#include <algorithm>
#include <cmath>

#include "pipeline/detect/scores.h"

namespace es {
namespace {

constexpr int kSpareAnchors = 16384;  // a tiny input still has a cell on each level

const OutputMap& checked_grid(const Level& level, const std::vector<OutputMap>& maps) {
  const OutputMap* grid = nullptr;
  for (const Anchor& anchor : level.anchors)
    for (const auto* columns : {&anchor.scores, &anchor.quality, &anchor.box, &anchor.landmarks})
      for (const Column& column : *columns) {
        const OutputMap* map = size_t(column.output) < maps.size() ? &maps[column.output] : nullptr;
        if (!grid) grid = map;
        if (!map || column.channel >= map->channels || map->width != grid->width ||
            map->height != grid->height)
          throw Error(Fault::Model, "the network's outputs do not fit its decoder at this size");
      }
  return *grid;
}

}  // namespace

void Faces::clear() {
  boxes.clear();
  scores.clear();
  classes.clear();
  landmarks.clear();
}

void Faces::scale(float across, float down) {
  for (Box& box : boxes) box = {box.x1 * across, box.y1 * down, box.x2 * across, box.y2 * down};
  for (size_t i = 0; i < landmarks.size(); ++i) landmarks[i] *= i % 2 ? down : across;
}

void decode_landmarks(const float* deltas, const float* priors, size_t count, size_t points,
                      float gain, float* landmarks) {
  for (size_t i = 0; i < count; ++i, priors += 4) {
    const float x = priors[0], y = priors[1], width = gain * priors[2], height = gain * priors[3];
    for (size_t point = 0; point < points; ++point, deltas += 2, landmarks += 2) {
      landmarks[0] = x + deltas[0] * width;
      landmarks[1] = y + deltas[1] * height;
    }
  }
}

void Decoder::decode(Network& network, const std::vector<OutputMap>& maps, const Pass& pass,
                     float threshold, Faces& faces) {
  // Memory grows with the anchors, and a forged bundle could put a thousand on every pixel.
  int64_t room = int64_t{pass.width} * pass.height + kSpareAnchors;
  for (const Level& level : spec_.levels) {
    const OutputMap& grid = checked_grid(level, maps);
    room -= int64_t{grid.width} * grid.height * int64_t(level.anchors.size());
    if (room < 0)
      throw Error(Fault::Model, "the decoder has more anchors than the input has pixels");
    find_survivors(level, maps, threshold);
    if (survivors_.empty()) continue;
    complete_rows(network, level);
    read_predictions(level, maps, pass);
    decode_boxes();
    append(pass, faces);
  }
}

void Decoder::find_survivors(const Level& level, const std::vector<OutputMap>& maps,
                             float threshold) {
  const OutputMap& grid = maps[size_t(level.anchors[0].box[0].output)];
  const ScoreFilter filter(spec_, threshold);
  survivors_.clear();
  margins_.resize(size_t(grid.width));
  for (int y = 0; y < grid.height; ++y)
    for (const Anchor& anchor : level.anchors) {
      if (!filter.margins(anchor, maps.data(), y, margins_.data())) continue;
      for (int x = 0; x < grid.width; ++x) {
        if (!(margins_[size_t(x)] >= 0)) continue;
        const Confidence found = confidence_at(spec_, anchor, maps.data(), y, x);
        if (found.score >= threshold)
          survivors_.push_back({&anchor, x, y, found.score, found.label});
      }
    }
}

void Decoder::complete_rows(Network& network, const Level& level) {
  completed_.clear();
  const auto complete = [&](const Column& column) {
    if (std::find(completed_.begin(), completed_.end(), column.output) != completed_.end()) return;
    completed_.push_back(column.output);
    // Bridging a short gap is cheaper than refilling a chain's rings.
    constexpr int kLongestBridge = 2;
    int first = survivors_.front().y, last = first;
    for (const Survivor& survivor : survivors_) {
      if (survivor.y > last + kLongestBridge) {
        network.complete(column.output, first, last + 1);
        first = survivor.y;
      }
      last = survivor.y;
    }
    network.complete(column.output, first, last + 1);
  };
  for (const Anchor& anchor : level.anchors) {
    std::for_each(anchor.box.begin(), anchor.box.end(), complete);
    std::for_each(anchor.landmarks.begin(), anchor.landmarks.end(), complete);
  }
}

void Decoder::read_predictions(const Level& level, const std::vector<OutputMap>& maps,
                               const Pass& pass) {
  const OutputMap& grid = maps[size_t(level.anchors[0].box[0].output)];
  const float step_x = level.stride > 0 ? level.stride : float(pass.width) / float(grid.width);
  const float step_y = level.stride > 0 ? level.stride : float(pass.height) / float(grid.height);
  priors_.clear();
  deltas_.clear();
  landmark_deltas_.clear();
  for (const auto& [anchor, x, y, score, label] : survivors_) {
    priors_.insert(priors_.end(), {(float(x) + anchor->x) * step_x, (float(y) + anchor->y) * step_y,
                                   anchor->width, anchor->height});
    for (const Column& column : anchor->box)
      deltas_.push_back(maps[size_t(column.output)].at(y, x, column.channel));
    for (const Column& column : anchor->landmarks)
      landmark_deltas_.push_back(maps[size_t(column.output)].at(y, x, column.channel));
  }
}

void Decoder::decode_boxes() {
  boxes_.resize(deltas_.size());
  landmarks_.resize(landmark_deltas_.size());
  decode_landmarks(landmark_deltas_.data(), priors_.data(), survivors_.size(),
                   size_t(spec_.landmark_count), spec_.gains[0], landmarks_.data());
  if (!spec_.distances)
    return kernels_.decode_boxes(deltas_.data(), priors_.data(), survivors_.size(), spec_.gains[0],
                                 spec_.gains[1], boxes_.data());
  for (size_t i = 0; i < boxes_.size(); i += 4)
    for (size_t at = i; at < i + 2; ++at) {
      boxes_[at] = priors_[at] - spec_.gains[0] * deltas_[at] * priors_[at + 2];
      boxes_[at + 2] = priors_[at] + spec_.gains[1] * deltas_[at + 2] * priors_[at + 2];
    }
}

void Decoder::append(const Pass& pass, Faces& faces) const {
  const Rect &source = pass.source, &content = pass.content;
  const float shrink_x = float(source.width) / float(content.width);
  const float shrink_y = float(source.height) / float(content.height);
  const auto to_source_x = [&](float x) {
    const float inside = (x - float(content.x)) * shrink_x;
    return float(source.x) + (pass.flipped ? float(source.width) - inside : inside);
  };
  const auto to_source_y = [&](float y) {
    return float(source.y) + (y - float(content.y)) * shrink_y;
  };

  const size_t points = size_t(spec_.landmark_count);
  for (size_t i = 0; i < survivors_.size(); ++i) {
    const float* raw = &boxes_[4 * i];
    Box box{to_source_x(raw[0]), to_source_y(raw[1]), to_source_x(raw[2]), to_source_y(raw[3])};
    if (pass.flipped) std::swap(box.x1, box.x2);
    const float width = box.x2 - box.x1, height = box.y2 - box.y1;
    if (!(width > 0 && height > 0 && std::isfinite(width * height))) continue;
    if (std::max(width, height) < pass.keeps_from) continue;
    faces.boxes.push_back(box);
    faces.scores.push_back(survivors_[i].score);
    faces.classes.push_back(survivors_[i].label);
    for (size_t point = 0; point < points; ++point) {
      // In a mirror the eyes change places, and so do the corners of the mouth.
      constexpr size_t kMirrored[5] = {1, 0, 2, 4, 3};
      const size_t from =
          2 * (i * points + (pass.flipped && points == 5 ? kMirrored[point] : point));
      faces.landmarks.push_back(to_source_x(landmarks_[from]));
      faces.landmarks.push_back(to_source_y(landmarks_[from + 1]));
    }
  }
}

}  // namespace es
