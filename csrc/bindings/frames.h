// Views NumPy arrays as an Image, and Python's runtimes as a Network.
#pragma once

#include "bindings/arrays.h"
#include "pipeline/image.h"
#include "pipeline/network.h"

namespace es::bindings {

// A frame is edgesight.frames.Frame: three planes, their colour space and their bit depth.
inline Image view_frame(const py::tuple& frame, int rotation = 0, bool mirror = false) {
  Image image;
  const int colour = frame[3].cast<int>();
  require(colour >= 0 && colour <= int(Colour::Bt709Full), "unknown colour space");
  image.colour = Colour(colour);
  image.wide_bits = frame[4].cast<int>();
  for (size_t c = 0; c < 3; ++c) {
    require(py::isinstance<py::array>(frame[c]), "a plane must be an array");
    const auto plane = frame[c].cast<py::array>();
    require(plane.ndim() == 2 && plane.itemsize() == (image.wide_bits ? 2 : 1), "bad plane");
    if (c == 0) {
      check_image_size(plane.shape(1), plane.shape(0));
      image.height = int(plane.shape(0));
      image.width = int(plane.shape(1));
    }
    const auto axis = [&](int index, int length) {
      const bool halved = plane.shape(index) != length;
      if (halved && (image.colour == Colour::Bgr || plane.shape(index) != (length + 1) / 2))
        throw Error(Fault::Image, "U and V must be as large as Y, or half as large, rounded up");
      return Axis{plane.strides(index), halved, 0};
    };
    image.channels[c] = {static_cast<const uint8_t*>(plane.data()), axis(1, image.width),
                         axis(0, image.height)};
  }
  return image.upright(rotation, mirror);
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
