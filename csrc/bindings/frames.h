// Views NumPy arrays as an Image, and Python's runtimes as a Network.
#pragma once

#include "bindings/arrays.h"
#include "pipeline/image/layout.h"
#include "pipeline/network.h"

namespace es::bindings {

inline Plane view_plane(const py::array& array) {
  return {static_cast<const uint8_t*>(array.data()), array.shape(1), array.shape(0),
          array.strides(1), array.strides(0)};
}

// Three views of an array whose first `height` rows are the format's first plane. The caller has
// checked that its shape suits the format.
inline py::tuple split_channels(const py::array& array, PixelFormat format, int64_t height) {
  const Layout& layout = Layout::of(format);
  Plane first = view_plane(array);
  first.height = height;
  const ptrdiff_t step = array.strides(array.ndim() - 1);
  const Planes planes = layout.split(layout.following(first, step), step);
  const auto view = [&](const Plane& plane) {
    return py::array(array.dtype(), {plane.height, plane.width}, {plane.row_step, plane.pixel_step},
                     plane.data, array);
  };
  return py::make_tuple(view(planes[0]), view(planes[1]), view(planes[2]));
}

// A frame is edgesight.core.frames.Frame: three planes, their colour space and their bit depth.
inline Image view_frame(const py::tuple& frame, int rotation = 0, bool mirror = false) {
  const int wide_bits = frame[4].cast<int>();
  Planes planes;
  for (size_t c = 0; c < 3; ++c) {
    require(py::isinstance<py::array>(frame[c]), "a plane must be an array");
    const auto plane = frame[c].cast<py::array>();
    require(plane.ndim() == 2 && plane.itemsize() == (wide_bits ? 2 : 1), "bad plane");
    planes[c] = view_plane(plane);
  }
  return view_channels(planes, frame[3].cast<Colour>(), wide_bits).upright(rotation, mirror);
}

// `infer` takes a (1, 3, height, width) array, and returns (1, channels, height, width) arrays.
class PythonNetwork final : public ForeignNetwork {
 public:
  PythonNetwork(const Model& model, py::object infer)
      : ForeignNetwork(model), infer_(std::move(infer)) {}

  static std::unique_ptr<Network> unless_none(const Model& model, py::object infer) {
    return infer.is_none() ? nullptr : std::make_unique<PythonNetwork>(model, std::move(infer));
  }

 private:
  void infer(float* planes, int width, int height, std::vector<OutputMap>& outputs) override {
    const py::gil_scoped_acquire locked;
    results_.clear();
    outputs.clear();
    const py::array_t<float> input({1, 3, height, width}, planes, py::none());
    for (const py::handle result : infer_(input)) {
      const auto& map = results_.emplace_back(result.cast<py::array_t<float>>());
      require(map.ndim() == 4 && map.shape(0) == 1, "a back end returned a map of the wrong shape");
      outputs.push_back({reinterpret_cast<const uint8_t*>(map.data()), int(map.shape(3)),
                         int(map.shape(2)), int(map.shape(1)), map.strides(2), map.strides(3),
                         map.strides(1), Type::Float, nullptr});
    }
  }

  py::object infer_;
  std::vector<py::array_t<float>> results_;
};

}  // namespace es::bindings
