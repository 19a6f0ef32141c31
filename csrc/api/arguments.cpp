#include "api/arguments.h"

#include <algorithm>
#include <cstdlib>

#include "pipeline/image/layout.h"

namespace es::api {
namespace {

static_assert(EDGESIGHT_RGB_PLANAR == int(PixelFormat::RgbPlanar));
static_assert(EDGESIGHT_BT709_FULL == int(Colour::Bt709Full) - int(Colour::Bt601Limited));

// Where each struct ended in the first release. New fields go after these, default to zero, and
// leave no padding, since a caller's padding may hold anything.
constexpr size_t kFirstImageSize = offsetof(edgesight_image, planes) + 3 * sizeof(edgesight_plane);
constexpr size_t kFirstOptionsSize = offsetof(edgesight_detector_options, scales) + sizeof(void*);
constexpr size_t kFirstMatcherSize =
    offsetof(edgesight_matcher_options, threshold) + sizeof(double);

// The caller may have been compiled against an older or a newer header.
template <class Struct>
Struct read_struct(const Struct* given, size_t first_size, const char* name) {
  constexpr size_t kLargestSize = 4096;
  const size_t size = required(given, name).struct_size, known = std::min(size, sizeof(Struct));
  if (size < first_size || size > kLargestSize)
    throw Error(Fault::Argument, std::string(name) + ".struct_size must be the struct's sizeof");
  const char* const bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; }))
    throw Error(Fault::Argument,
                std::string(name) + " sets a field that this edgesight lacks; upgrade edgesight");
  Struct copy{};
  std::memcpy(&copy, given, known);
  return copy;
}

[[noreturn]] void refuse_plane(size_t index, const char* why) {
  throw Error(Fault::Image, "planes[" + std::to_string(index) + "]" + why);
}

Plane read_plane(const edgesight_image& image, const Layout& layout, size_t index,
                 int sample_bytes) {
  const edgesight_plane& given = image.planes[index];
  if (!given.data) refuse_plane(index, ".data is NULL");
  for (const ptrdiff_t stride : {given.row_stride, given.pixel_stride})
    if (stride < -INT32_MAX || stride > INT32_MAX) refuse_plane(index, " has a stride over 2 GB");
  const int pixel_bytes = layout.samples[index] * sample_bytes;
  Plane plane = layout.sized(index, image.width, image.height);
  plane.data = static_cast<const uint8_t*>(given.data);
  plane.pixel_step = given.pixel_stride ? given.pixel_stride : pixel_bytes;
  const int64_t across = std::abs(plane.pixel_step);
  plane.row_step = given.row_stride ? given.row_stride : ptrdiff_t(plane.width * across);
  // Either axis may be the one that is close in memory.
  const int64_t down = std::abs(plane.row_step);
  const bool rows_apart = across >= pixel_bytes && down >= (plane.width - 1) * across + pixel_bytes;
  const bool columns_apart =
      down >= pixel_bytes && across >= (plane.height - 1) * down + pixel_bytes;
  if (!rows_apart && !columns_apart)
    refuse_plane(index, " has pixels that overlap; strides are in bytes");
  return plane;
}

Planes read_planes(const edgesight_image& image, const Layout& layout, int sample_bytes) {
  Planes stored{read_plane(image, layout, 0, sample_bytes)};
  const auto is_given = [&](size_t i) {
    const edgesight_plane& plane = image.planes[i];
    return plane.data || plane.row_stride || plane.pixel_stride;
  };
  if (!is_given(1) && !is_given(2)) return layout.following(stored[0], sample_bytes);
  for (size_t i = 1; i < 3; ++i)
    if (layout.samples[i])
      stored[i] = read_plane(image, layout, i, sample_bytes);
    else if (is_given(i))
      refuse_plane(i, " is set, but this format has no such plane");
  return stored;
}

}  // namespace

Image read_image(const edgesight_image* given) {
  const edgesight_image image = read_struct(given, kFirstImageSize, "image");
  const Layout& layout = Layout::of(PixelFormat(image.format));
  if (image.yuv < 0 || image.yuv > EDGESIGHT_BT709_FULL)
    throw Error(Fault::Argument, "image.yuv must be an edgesight_yuv");
  check_image_size(image.width, image.height);
  const int wide_bits = image.bit_depth == 8 ? 0 : image.bit_depth, bytes = wide_bits ? 2 : 1;
  const Colour colour = layout.yuv ? Colour(int(Colour::Bt601Limited) + image.yuv) : Colour::Bgr;
  return view_channels(layout.split(read_planes(image, layout, bytes), bytes), colour, wide_bits)
      .upright(image.rotation, image.mirror != 0);
}

DetectorOptions read_options(const edgesight_detector_options* given,
                             const edgesight_model_info& model) {
  const auto options =
      given ? read_struct(given, kFirstOptionsSize, "options") : edgesight_detector_options{};
  const bool sized = options.width || options.height;
  if (sized && options.published)
    throw Error(Fault::Argument, "published sets the size, so it takes no width or height");
  const SizeMode unsized = options.published ? SizeMode::Published : SizeMode::Auto;
  Sizing sizing{sized ? SizeMode::Given : unsized, options.width, options.height, options.min_face,
                double(options.max_pixels)};
  sizing.flip = options.flip != 0;
  if (options.scale_count || options.scales) {
    const double* scales = &required(options.scales, "options.scales");
    sizing.scales.assign(scales, scales + options.scale_count);
  }
  return {sizing,
          {options.score_threshold == 0 ? model.score_threshold : options.score_threshold,
           options.nms_threshold == 0 ? model.nms_threshold : options.nms_threshold},
          options.threads ? options.threads : 1};
}

MatchOptions read_options(const edgesight_matcher_options* given) {
  MatchOptions options;
  if (!given) return options;
  const auto stated = read_struct(given, kFirstMatcherSize, "options");
  if (stated.false_match_rate != 0) options.false_match_rate = stated.false_match_rate;
  if (stated.threshold != 0) options.threshold = stated.threshold;
  return options;
}

}  // namespace es::api
