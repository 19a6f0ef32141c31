#include "pipeline/plan.h"

#include <algorithm>
#include <cmath>

#include "pipeline/image.h"

namespace es {
namespace {

constexpr double kMaxPassPixels = 64e6;

int scaled(int length, double scale) { return std::max(1, int(std::lround(length * scale))); }

// Keeps the aspect ratio, and pads right and below to what the network accepts.
Pass scaled_pass(const InputSpec& input, const Rect& source, double scale, int border = 0) {
  const double width = source.width * scale, height = source.height * scale;
  if (width * height > kMaxPassPixels || std::max(width, height) > kMaxImageSide)
    throw Error(Fault::Image,
                "at this size the network's input would pass its limit of 64 "
                "megapixels; use size=\"auto\" or a larger min_face");
  Pass pass;
  pass.source = source;
  pass.content = {border, border, scaled(source.width, scale), scaled(source.height, scale)};
  const auto padded = [&](int length) {
    return round_up(std::max(length + 2 * border, input.min_side), input.align);
  };
  pass.width = padded(pass.content.width);
  pass.height = padded(pass.content.height);
  if (input.fixed) {
    pass.width = input.width;
    pass.height = input.height;
  }
  return pass;
}

double fitting_scale(const Rect& source, int width, int height) {
  return std::min(double(width) / source.width, double(height) / source.height);
}

// Each coarse pass takes over where faces grow too large for the pass before it.
void add_coarse_passes(const Model& model, const Rect& source, double scale,
                       std::vector<Pass>& passes) {
  const DetectorSpec& spec = *model.detector;
  const InputSpec& input = model.input;
  const int short_side = std::min(source.width, source.height), border = spec.coarse_side / 6;
  // A face that fills the frame is taller than the frame, and has no background around it.
  constexpr double kFrameFilling = 1.4, kOverlap = 0.8;
  for (double reach = spec.largest_face / scale; reach < kFrameFilling * short_side;
       reach = spec.largest_face / scale) {
    const double keeps_from = std::min(kOverlap * reach, 0.6 * short_side);
    const double to_fit = double(spec.coarse_side) / short_side;
    const double to_stay_visible = 2 * spec.smallest_face / keeps_from;
    scale = std::min(std::max(to_fit, to_stay_visible), 0.6 * scale);
    if (input.fixed && 4 * border > std::min(input.width, input.height)) return;
    if (input.fixed)
      scale = std::min(scale,
                       fitting_scale(source, input.width - 2 * border, input.height - 2 * border));
    passes.push_back(scaled_pass(input, source, scale, border));
    passes.back().keeps_from = float(keeps_from);
  }
}

}  // namespace

void Sizing::check(const InputSpec& input) const {
  if (!(min_face >= 0 && min_face <= kMaxImageSide))
    throw Error(Fault::Argument, "min_face must be a positive number of pixels");
  if (min_face > 0 && mode != SizeMode::Auto)
    throw Error(Fault::Argument, "min_face sets the size, so it needs size=\"auto\"");
  if (mode != SizeMode::Given) return;
  if (width < 1 || height < 1 || double(width) * height > kMaxPassPixels)
    throw Error(Fault::Argument, "size must be at least 1x1 and at most 64 megapixels");
  if (input.fixed && (width != input.width || height != input.height))
    throw Error(Fault::Argument, "this network runs only at " + std::to_string(input.width) + "x" +
                                     std::to_string(input.height));
}

Pass stretched_pass(int image_width, int image_height, int width, int height) {
  return {{0, 0, image_width, image_height}, {0, 0, width, height}, width, height};
}

void plan_passes(const Model& model, const Sizing& sizing, int width, int height,
                 std::vector<Pass>& passes) {
  const InputSpec& input = model.input;
  const DetectorSpec& spec = *model.detector;
  const Rect whole{0, 0, width, height};
  passes.clear();
  if (sizing.mode == SizeMode::Published) {
    const double scale = input.fixed ? fitting_scale(whole, input.width, input.height) : 1;
    passes.push_back(input.stretched ? stretched_pass(width, height, input.width, input.height)
                                     : scaled_pass(input, whole, scale));
  } else if (sizing.mode == SizeMode::Given) {
    passes.push_back(scaled_pass(input, whole, fitting_scale(whole, sizing.width, sizing.height)));
  } else {
    double scale = sizing.min_face > 0
                       ? spec.smallest_face / sizing.min_face
                       : std::min(1.0, std::sqrt(spec.max_pixels / (double(width) * height)));
    if (input.fixed) scale = fitting_scale(whole, input.width, input.height);
    passes.push_back(scaled_pass(input, whole, scale));
    add_coarse_passes(model, whole, scale, passes);
  }
}

float smallest_face(const Model& model, const std::vector<Pass>& passes) {
  float smallest = INFINITY;
  for (const Pass& pass : passes) {
    const float shrink = std::max(float(pass.source.width) / float(pass.content.width),
                                  float(pass.source.height) / float(pass.content.height));
    smallest = std::min(smallest, model.detector->smallest_face * shrink);
  }
  return smallest;
}

}  // namespace es
