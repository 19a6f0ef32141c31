// The public kernels. edgesight.ops checks shapes and explains mistakes; the checks here keep
// memory safe.
#include <pybind11/stl.h>

#include <cmath>

#include "bindings/arrays.h"
#include "engine/low_rank.h"
#include "engine/runtime/dispatch.h"
#include "pipeline/detect/decode.h"
#include "pipeline/detect/nms.h"

namespace es::bindings {
namespace {

using Labels = std::optional<Dense<int32_t>>;

ScoredBoxes scored_boxes(const Dense<float>& boxes, const Dense<float>& scores,
                         const Labels& labels) {
  const py::ssize_t count = scores.size();
  require(boxes.size() == 4 * count && (!labels || labels->size() == count),
          "boxes, scores and class_ids must have the same length");
  int sound = 1;
  const float *corners = boxes.data(), *values = scores.data();
  for (py::ssize_t i = 0; i < 4 * count; ++i) sound &= std::abs(corners[i]) < 1e18f;
  for (py::ssize_t i = 0; i < count; ++i) sound &= !std::isnan(values[i]);
  require(sound, "boxes must be finite, and scores must not be NaN");
  for (py::ssize_t i = 0; i < 4 * count; i += 4)
    sound &= (corners[i] <= corners[i + 2]) & (corners[i + 1] <= corners[i + 3]);
  require(sound, "boxes must be x1, y1, x2, y2, with x1 <= x2 and y1 <= y2");
  return {reinterpret_cast<const Box*>(corners), values, labels ? labels->data() : nullptr,
          size_t(count)};
}

py::array hard_nms(const Dense<float>& boxes, const Dense<float>& scores, const Labels& labels,
                   float iou_threshold, float score_threshold) {
  const ScoredBoxes input = scored_boxes(boxes, scores, labels);
  HardNms nms(selected_kernels());
  const auto& kept =
      without_gil([&]() -> auto& { return nms.run(input, iou_threshold, score_threshold); });
  return to_array<int64_t>(kept.data(), {py::ssize_t(kept.size())});
}

py::tuple soft_nms(const Dense<float>& boxes, const Dense<float>& scores, const Labels& labels,
                   bool gaussian, float iou_threshold, float sigma, float score_threshold) {
  const ScoredBoxes input = scored_boxes(boxes, scores, labels);
  std::vector<int32_t> kept;
  std::vector<float> kept_scores;
  without_gil([&] {
    SoftNms{gaussian, iou_threshold, sigma, score_threshold}.run(input, kept, kept_scores);
  });
  const py::ssize_t count = py::ssize_t(kept.size());
  return py::make_tuple(to_array<int64_t>(kept.data(), {count}),
                        to_array<float>(kept_scores.data(), {count}));
}

py::array boxes_from(const Dense<float>& deltas, const Dense<float>& priors, float centre_gain,
                     float size_gain) {
  const py::ssize_t count = priors.size() / 4;
  require(deltas.size() == 4 * count, "deltas and priors must have the same length");
  py::array_t<float> boxes({count, py::ssize_t{4}});
  const Kernels& kernels = selected_kernels();
  without_gil([&] {
    kernels.decode_boxes(deltas.data(), priors.data(), size_t(count), centre_gain, size_gain,
                         boxes.mutable_data());
  });
  return std::move(boxes);
}

py::array landmarks_from(const Dense<float>& deltas, const Dense<float>& priors, py::ssize_t points,
                         float gain) {
  const py::ssize_t count = priors.size() / 4;
  require(deltas.size() == 2 * points * count, "deltas and priors must have the same length");
  py::array_t<float> landmarks({count, points, py::ssize_t{2}});
  without_gil([&] {
    decode_landmarks(deltas.data(), priors.data(), size_t(count), size_t(points), gain,
                     landmarks.mutable_data());
  });
  return std::move(landmarks);
}

using Reals = std::optional<Dense<float>>;

LowRankLinear::Factor factor(const py::array& weights, const Reals& scales, const Reals& bias,
                             int run) {
  constexpr py::ssize_t kLongestSide = 1 << 15;  // so that integer sums fit 32 bits
  require(weights.ndim() == 2 && weights.flags() & py::array::c_style &&
              weights.itemsize() == (scales ? 1 : 4) && (run == 1 || run == 4 || run == 8),
          "bad weights");
  const py::ssize_t outputs = weights.shape(0), inputs = weights.shape(1);
  require(weights.size() > 0 && std::max(outputs, inputs) <= kLongestSide,
          "the sides of down and up must be from 1 to 32,768");
  for (const Reals& values : {scales, bias})
    require(!values || values->size() == outputs, "bias needs one value for each row of up");
  return {int(inputs),
          int(outputs),
          {static_cast<const char*>(weights.data()), size_t(weights.nbytes())},
          scales ? scales->data() : nullptr,
          bias ? bias->data() : nullptr,
          run};
}

LowRankLinear make_low_rank(const py::array& down, const Reals& down_scales, const py::array& up,
                            const Reals& up_scales, const Reals& bias, int run) {
  const auto first = factor(down, down_scales, {}, run), second = factor(up, up_scales, bias, run);
  require(first.outputs == second.inputs, "up needs one column for each row of down");
  return {selected_kernels(), first, second};
}

py::array apply_low_rank(const LowRankLinear& layer, const Dense<float>& x) {
  std::vector<py::ssize_t> shape(x.shape(), x.shape() + x.ndim());
  if (shape.empty() || shape.back() != layer.inputs())
    throw Error(Fault::Argument, "the last axis of x must have " + std::to_string(layer.inputs()) +
                                     " values, one for each column of down");
  shape.back() = layer.outputs();
  py::array_t<float> result(std::move(shape));
  float* const output = result.mutable_data();
  without_gil([&] { layer.apply(x.data(), size_t(x.size() / layer.inputs()), output); });
  return std::move(result);
}

}  // namespace

void bind_ops(py::module_& module) {
  py::class_<LowRankLinear>(module, "LowRankLinear")
      .def(py::init(&make_low_rank))
      .def("apply", &apply_low_rank);
  module.def("hard_nms", &hard_nms);
  module.def("soft_nms", &soft_nms);
  module.def("decode_boxes", &boxes_from);
  module.def("decode_landmarks", &landmarks_from);
}

}  // namespace es::bindings
