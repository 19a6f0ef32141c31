// edgesight._core. It is private: the Python package is the interface.
#include <pybind11/complex.h>
#include <pybind11/stl.h>

#include "bindings/enums.h"
#include "bindings/frames.h"
#include "engine/runtime/dispatch.h"
#include "pipeline/detect/detector.h"
#include "pipeline/embed/embedder.h"
#include "pipeline/evaluator.h"
#include "pipeline/image/warp.h"

namespace es::bindings {
namespace {

void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    constexpr const char* kNames[] = {"ArgumentError", "ImageError", "ModelError", "DeviceError"};
    py::set_error(py::module_::import("edgesight.core.errors").attr(kNames[int(error.fault)]),
                  error.what());
  }
}

template <class Find>
py::tuple faces_from(const Detector& detector, Find&& find) {
  const Faces& faces = without_gil(find);
  const py::ssize_t count = py::ssize_t(faces.size());
  const py::ssize_t points = detector.model().detector->landmark_count;
  py::object landmarks = py::none();
  if (points) landmarks = to_array<float>(faces.landmarks.data(), {count, points, 2});
  return py::make_tuple(
      to_array<float>(reinterpret_cast<const float*>(faces.boxes.data()), {count, 4}),
      to_array<float>(faces.scores.data(), {count}), landmarks,
      to_array<int32_t>(faces.classes.data(), {count}));
}

py::tuple detect(Detector& detector, const py::tuple& frame, int rotation, bool mirror,
                 Profile* profile) {
  const Image image = view_frame(frame, rotation, mirror);
  return faces_from(detector, [&]() -> auto& { return detector.detect(image, profile); });
}

py::tuple detect_near(Detector& detector, const py::tuple& frame,
                      const std::vector<std::array<float, 4>>& corners) {
  const Image image = view_frame(frame);
  std::vector<Box> boxes;
  for (const auto& [x1, y1, x2, y2] : corners) boxes.push_back({x1, y1, x2, y2});
  return faces_from(detector, [&]() -> auto& { return detector.detect_near(image, boxes); });
}

py::tuple detect_reduced(Detector& detector, const py::tuple& frame, int rotation, bool mirror,
                         int width, int height) {
  const Image image = view_frame(frame, rotation, mirror);
  return faces_from(detector,
                    [&]() -> auto& { return detector.detect_reduced(image, width, height); });
}

py::array to_bgr(const py::tuple& frame) {
  const Image image = view_frame(frame);
  image.check();
  PassRows rows(selected_kernels(), {}, 1);
  py::array_t<uint8_t> bgr({image.height, image.width, 3});
  without_gil([&, pixels = bgr.mutable_data()] {
    const size_t pitch = 3 * size_t(image.width);
    const Buffer row(pitch + kRowSlack);
    rows.begin(image, stretched_pass(image.width, image.height, image.width, image.height));
    for (int y = 0; y < image.height; ++y) {
      rows.read(y, row.data(), 0);
      std::memcpy(pixels + size_t(y) * pitch, row.data(), pitch);
    }
  });
  return bgr;
}

py::array warped(const py::tuple& frame, std::complex<double> origin, std::complex<double> step,
                 int size) {
  const Image image = view_frame(frame);
  py::array_t<uint8_t> square({size, size, 3});
  without_gil([&, pixels = square.mutable_data()] { warp(image, origin, step, size, pixels); });
  return square;
}

py::tuple merge(Detector& detector, const py::tuple& frame, const std::vector<size_t>& left_out) {
  const Image image = view_frame(frame);
  return faces_from(detector, [&]() -> auto& { return detector.merge(image, left_out); });
}

py::array embed(Embedder& embedder, const py::tuple& frame, int rotation, bool mirror,
                Profile* profile) {
  const Image image = view_frame(frame, rotation, mirror);
  const auto& values = without_gil([&]() -> auto& { return embedder.embed(image, profile); });
  return to_array<float>(values.data(), {py::ssize_t(values.size())});
}

py::tuple plan(const Model& model, const DetectorOptions& options, int width, int height) {
  check_image_size(width, height);
  std::vector<Pass> passes;
  plan_passes(model, options.sizing, width, height, passes);
  const auto rect = [](const Rect& r) { return py::make_tuple(r.x, r.y, r.width, r.height); };
  py::list listed;
  for (const Pass& pass : passes)
    listed.append(py::make_tuple(rect(pass.source), py::make_tuple(pass.width, pass.height),
                                 rect(pass.content), pass.flipped, pass.keeps_from));
  const SecondLook look(model, options.sizing);
  return py::make_tuple(listed, smallest_face(model, passes), look.most_looks(passes), look.side());
}

py::list evaluate(Evaluator& evaluator, const py::tuple& frame, int width, int height) {
  const Image image = view_frame(frame);
  py::list arrays;
  for (const OutputMap& map :
       without_gil([&]() -> auto& { return evaluator.run(image, width, height); })) {
    py::array_t<float> array({map.height, map.width, map.channels});
    float* to = array.mutable_data();
    for (int y = 0; y < map.height; ++y)
      for (int x = 0; x < map.width; ++x)
        for (int channel = 0; channel < map.channels; ++channel) *to++ = map.at(y, x, channel);
    arrays.append(array);
  }
  return arrays;
}

py::list describe_layers(const Model& model) {
  py::list described;
  if (!model.program) return described;
  const Program& program = *model.program;
  for (int index = 1; index < program.size(); ++index) {
    const Layer& layer = program[index];
    described.append(py::make_tuple(layer.op.name, layer.factor_type,
                                    program[layer.inputs[0]].channels, layer.channels,
                                    layer.down.size, layer.across.size, layer.across.stride));
  }
  return described;
}

void bind_model(py::module_& module) {
  const auto thresholds = [](Thresholds DetectorSpec::* which) {
    return [which](const Model& model) {
      if (!model.detector) throw Error(Fault::Model, model.name + " is not a face detector");
      return std::pair((*model.detector.*which).score, (*model.detector.*which).nms);
    };
  };
  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init([](std::string_view bundle, Precision precision) {
        return without_gil([&] { return std::make_shared<Model>(bundle, precision); });
      }))
      .def_static("described_by",
                  [](const Sections& sections) { return std::make_shared<Model>(sections); })
      .def_readonly("name", &Model::name)
      .def_readonly("classes", &Model::classes)
      .def_readonly("precision", &Model::precision)
      .def_property_readonly("isa", [](const Model& model) { return model.kernels.name; })
      .def_property_readonly("operating_thresholds", thresholds(&DetectorSpec::operating))
      .def_property_readonly("evaluation_thresholds", thresholds(&DetectorSpec::evaluation))
      .def_property_readonly(
          "smallest_face", [](const Model& model) { return model.detector.value().smallest_face; })
      .def_property_readonly("task", &Model::task)
      .def_property_readonly("embedding",
                             [](const Model& model) {
                               const EmbeddingSpec& spec = model.embedding.value();
                               return py::make_tuple(spec.length, py::bytes(spec.weights_id),
                                                     spec.false_match_curve);
                             })
      .def_property_readonly(
          "matching",
          [](const Model& model) { return py::bytes(model.embedding.value().matching); })
      .def("layers", &describe_layers)
      .def("plan", &plan)
      .def("burn", [](const Model& model, Type type, int rounds) {
        return model.kernels.burn(type, rounds);
      });
}

template <class Pipeline>
std::unique_ptr<Pipeline> create(std::shared_ptr<Model> model, int threads, py::object infer) {
  return std::make_unique<Pipeline>(model, threads, PythonNetwork::unless_none(*model, infer));
}

void bind_pipelines(py::module_& module) {
  py::class_<DetectorOptions>(module, "DetectorOptions")
      .def(py::init([](const Model& model, SizeMode mode, int width, int height, float min_face,
                       double max_pixels, std::vector<double> scales, bool flip, float score,
                       float nms, int threads) {
        const DetectorOptions options{
            {mode, width, height, min_face, max_pixels, scales, flip}, {score, nms}, threads};
        options.check(model);
        return options;
      }));
  py::class_<Profile>(module, "Profile")
      .def(py::init())
      .def_readonly("network", &Profile::network)
      .def_readonly("decoding", &Profile::decoding)
      .def_readonly("nms", &Profile::nms)
      .def_property_readonly("layers", [](const Profile& profile) {
        py::list costs;
        for (const LayerCost& cost : profile.layers)
          costs.append(py::make_tuple(cost.seconds, cost.products));
        return costs;
      });
  py::class_<Detector>(module, "Detector")
      .def(py::init(
          [](std::shared_ptr<Model> model, const DetectorOptions& options, py::object infer) {
            return std::make_unique<Detector>(model, options,
                                              PythonNetwork::unless_none(*model, infer));
          }))
      .def("detect", &detect)
      .def("detect_near", &detect_near)
      .def("detect_reduced", &detect_reduced)
      .def("merge", &merge);
  py::class_<Embedder>(module, "Embedder").def(py::init(&create<Embedder>)).def("embed", &embed);
  py::class_<Evaluator>(module, "Evaluator")
      .def(py::init(&create<Evaluator>))
      .def("run", &evaluate);
}

}  // namespace
}  // namespace es::bindings

PYBIND11_MODULE(_core, module) {
  using namespace es::bindings;
  py::register_local_exception_translator(translate);
  module.attr("VERSION") = ES_VERSION;
  module.def("check_image_size", &es::check_image_size);
  module.def("split_channels", &split_channels);
  module.def("to_bgr", &to_bgr);
  module.def("warp", &warped);
  module.def("has_fast_integers", [] { return es::selected_kernels().fast_integers; });
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const es::Kernels* kernels : es::runnable_kernels()) names.push_back(kernels->name);
    return names;
  });
  bind_enums(module);
  bind_model(module);
  bind_pipelines(module);
  bind_ops(module);
  bind_matching(module);
}
