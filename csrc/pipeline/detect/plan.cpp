#include "pipeline/detect/plan.h"

#include <algorithm>
#include <cmath>

#include "pipeline/image/image.h"

namespace es {
namespace {

constexpr double kMaxPassPixels = 64e6;
constexpr double kMaxTiledPixels = 1e9;
constexpr int kTileSide = 4096;
constexpr size_t kMaxScales = 16;
// Tiles are cut from the image as it is planned, so one that is decoded at half size needs none.
static_assert(kMaxImagePixels < 4 * kMaxPassPixels);

int scaled(int length, double scale) { return std::max(1, int(std::lround(length * scale))); }

struct Scale {
  double across, down;

  Scale(double both) : Scale(both, both) {}
  Scale(double x, double y) : across(x), down(y) {}
};

bool fits_one_pass(const Rect& source, Scale scale) {
  const double width = source.width * scale.across, height = source.height * scale.down;
  return width * height <= kMaxPassPixels && std::max(width, height) <= kMaxImageSide;
}

// Pads right and below to what the network accepts.
Pass scaled_pass(const InputSpec& input, const Rect& source, Scale scale, int border = 0) {
  if (!fits_one_pass(source, scale))
    throw Error(Fault::Image,
                "at this size the network's input would pass its limit of 64 "
                "megapixels; use size=\"auto\", which works in tiles");
  Pass pass;
  pass.source = source;
  pass.content = {border, border, scaled(source.width, scale.across),
                  scaled(source.height, scale.down)};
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

struct Interval {
  int start, length;
};

// Cuts one side of the image into overlapping parts of about the same length.
std::vector<Interval> tile_side(int length, double scale, double overlap) {
  constexpr int kGrid = 64;  // tiles start on the cells that one whole pass would have
  const double rest = std::max(length * scale - overlap, 1.0);
  const int step = round_up(int(std::ceil(rest / std::ceil(rest / (kTileSide - overlap)))), kGrid);
  std::vector<Interval> parts;
  for (int at = 0, end = 0; end < length; at += step) {
    const int start = int(at / scale);
    end = int(std::min<double>(std::ceil((at + step + overlap) / scale), length));
    parts.push_back({start, end - start});
  }
  return parts;
}

// One pass, or tiles where that would be too large. They overlap by more than the largest face that
// the model finds, so each face lies whole in one of them.
void cover(const Model& model, const Rect& whole, double scale, std::vector<Pass>& passes,
           int border = 0) {
  if (fits_one_pass(whole, scale))
    return passes.push_back(scaled_pass(model.input, whole, scale, border));
  const auto side = [&](int length) { return std::max<double>(length * scale, kTileSide); };
  if (!(side(whole.width) * side(whole.height) <= kMaxTiledPixels))
    throw Error(Fault::Image,
                "at this size the network would search more than its limit of 1,000 megapixels; "
                "use a larger min_face or smaller scales");
  const double overlap = std::min(1.5 * model.detector->largest_face, kTileSide / 2.0);
  for (const Interval down : tile_side(whole.height, scale, overlap))
    for (const Interval across : tile_side(whole.width, scale, overlap)) {
      const Rect tile{across.start, down.start, across.length, down.length};
      passes.push_back(scaled_pass(model.input, tile, scale, border));
    }
}

double fitting_scale(const Rect& source, int width, int height) {
  return std::min(double(width) / source.width, double(height) / source.height);
}

int least_side(const InputSpec& input) {
  return round_up(std::max(input.min_side, 1), input.align);
}

// The largest scale, up to 1, at which the padded input has at most this area. A slight stretch
// costs less accuracy than the padding that it replaces.
Scale scale_within(const InputSpec& input, const Rect& source, double pixels) {
  constexpr double kMostStretch = 1.08;
  const double ideal = std::sqrt(pixels * source.width / source.height), least = least_side(input);
  const auto aligned = [&](double side) { return std::floor(side / input.align) * input.align; };
  Scale best = 0;
  for (int step = -2; step <= 2; ++step) {
    const double width =
        std::clamp(aligned(ideal) + step * input.align, least, aligned(pixels / least));
    const double across = width / source.width, down = aligned(pixels / width) / source.height;
    const double most = std::min(1.0, kMostStretch * std::min(across, down));
    const Scale scale(std::min(across, most), std::min(down, most));
    if (scale.across * scale.down > best.across * best.down) best = scale;
  }
  return best;
}

double main_scale(const Model& model, const Sizing& sizing, const Rect& whole) {
  const InputSpec& input = model.input;
  if (input.fixed) return fitting_scale(whole, input.width, input.height);
  if (sizing.mode == SizeMode::Published) return 1;
  if (sizing.mode == SizeMode::Given) return fitting_scale(whole, sizing.width, sizing.height);
  if (sizing.min_face > 0) return model.detector->smallest_face / sizing.min_face;
  return std::min(1.0,
                  std::sqrt(model.detector->max_pixels / (double(whole.width) * whole.height)));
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
    const size_t first = passes.size();
    cover(model, source, scale, passes, border);
    for (size_t i = first; i < passes.size(); ++i) passes[i].keeps_from = float(keeps_from);
  }
}

}  // namespace

void Sizing::check(const InputSpec& input) const {
  if (!(min_face >= 0 && min_face <= kMaxImageSide))
    throw Error(Fault::Argument, "min_face must be a positive number of pixels");
  if (min_face > 0 && mode != SizeMode::Auto)
    throw Error(Fault::Argument, "min_face sets the size, so it needs size=\"auto\"");
  if (scales.empty() || scales.size() > kMaxScales ||
      !std::all_of(scales.begin(), scales.end(), [](double s) { return s >= 0.01 && s <= 16; }))
    throw Error(Fault::Argument, "scales must be 1 to 16 numbers from 0.01 to 16");
  if (input.fixed && scales != std::vector<double>{1})
    throw Error(Fault::Argument, "this network runs at one size only, so it takes no scales");
  if (max_pixels != 0) {
    if (min_face > 0 || mode != SizeMode::Auto || flip || scales != std::vector<double>{1})
      throw Error(
          Fault::Argument,
          "max_pixels sets the size of one pass, so it takes no size, min_face, scales or flip");
    const int64_t side = least_side(input);
    const int64_t least = input.fixed ? int64_t{input.width} * input.height : side * side;
    if (!(max_pixels >= double(least) && max_pixels <= kMaxPassPixels))
      throw Error(Fault::Argument,
                  "max_pixels must be from " + std::to_string(least) + " to 64000000");
  }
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
  const Rect whole{0, 0, width, height};
  const bool stretched = sizing.mode == SizeMode::Published && input.stretched;
  const double scale = main_scale(model, sizing, whole);
  passes.clear();
  if (sizing.max_pixels > 0) {
    const Scale within = input.fixed ? scale : scale_within(input, whole, sizing.max_pixels);
    return passes.push_back(scaled_pass(input, whole, within));
  }
  for (const double multiple : sizing.scales) {
    if (sizing.mode == SizeMode::Auto) {
      cover(model, whole, scale * multiple, passes);
    } else if (!stretched) {
      passes.push_back(scaled_pass(input, whole, scale * multiple));
    } else if (multiple == 1) {
      passes.push_back(stretched_pass(width, height, input.width, input.height));
    } else {
      passes.push_back(scaled_pass(input, {0, 0, input.width, input.height}, multiple));
      passes.back().source = whole;
    }
  }
  if (sizing.mode == SizeMode::Auto) {
    const double least = *std::min_element(sizing.scales.begin(), sizing.scales.end());
    add_coarse_passes(model, whole, scale * least, passes);
  }
  if (sizing.flip)
    for (size_t i = 0; i < passes.size(); i += 2) {
      Pass mirrored = passes[i];
      mirrored.flipped = true;
      passes.insert(passes.begin() + ptrdiff_t(i) + 1, mirrored);
    }
}

void narrow_passes(const Model& model, const std::vector<Box>& faces, std::vector<Pass>& passes) {
  // A region spans this many faces, and a face this many of the smallest that the model finds.
  constexpr double kRegion = 2.4, kFace = 3.3;
  const Rect last = passes.back().source;  // the whole image, or the tile in its far corner
  const Rect whole{0, 0, last.x + last.width, last.y + last.height};
  const double smallest = model.detector->smallest_face;
  const double finest = smallest / smallest_face(model, passes);
  const auto planned = ptrdiff_t(passes.size());
  double saved = 0;
  for (const Pass& pass : passes) saved += double(pass.width) * pass.height;
  for (const Box& face : faces) {
    const double side = std::max(face.x2 - face.x1, face.y2 - face.y1);
    if (!(side > 0) || !std::isfinite(face.x1 + face.y1 + face.x2 + face.y2)) continue;
    const double reach = std::max(kRegion * side, kFace * smallest / finest) / 2;
    const auto edge = [&](double ends, int sign, int length) {
      return int(std::clamp(ends / 2 + sign * reach, 0.0, double(length)));
    };
    Rect region{edge(face.x1 + face.x2, -1, whole.width),
                edge(face.y1 + face.y2, -1, whole.height)};
    region.width = edge(face.x1 + face.x2, 1, whole.width) - region.x;
    region.height = edge(face.y1 + face.y2, 1, whole.height) - region.y;
    if (region.width < 1 || region.height < 1) continue;
    double scale = std::min(finest, kFace * smallest / side);
    if (model.input.fixed)
      scale = std::min(scale, fitting_scale(region, model.input.width, model.input.height));
    passes.push_back(scaled_pass(model.input, region, scale));
    saved -= double(passes.back().width) * passes.back().height;
  }
  if (saved > 0)
    passes.erase(passes.begin(), passes.begin() + planned);
  else
    passes.resize(size_t(planned));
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
