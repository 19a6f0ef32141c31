// The enums that Python passes and gets.
#pragma once

#include <pybind11/pybind11.h>

#include "pipeline/detect/plan.h"
#include "pipeline/image/layout.h"

namespace es::bindings {

inline void bind_enums(pybind11::module_& module) {
  namespace py = pybind11;
  py::enum_<Task>(module, "Task")
      .value("BOXES", Task::Boxes)
      .value("EMBEDDING", Task::Embedding)
      .value("OUTPUTS", Task::Outputs);
  py::enum_<Precision>(module, "Precision")
      .value("AUTO", Precision::Auto)
      .value("FP32", Precision::Fp32)
      .value("INT8", Precision::Int8);
  py::enum_<Type>(module, "ElementType")
      .value("BYTE", Type::Byte)
      .value("SHORT", Type::Short)
      .value("FLOAT", Type::Float);
  py::enum_<SizeMode>(module, "SizeMode")
      .value("AUTO", SizeMode::Auto)
      .value("PUBLISHED", SizeMode::Published)
      .value("GIVEN", SizeMode::Given);
  py::enum_<PixelFormat>(module, "PixelFormat")
      .value("BGR", PixelFormat::Bgr)
      .value("RGB", PixelFormat::Rgb)
      .value("NV12", PixelFormat::Nv12)
      .value("NV21", PixelFormat::Nv21)
      .value("I420", PixelFormat::I420)
      .value("YUYV", PixelFormat::Yuyv);
  py::enum_<Colour>(module, "Colour")
      .value("BGR", Colour::Bgr)
      .value("BT601_LIMITED", Colour::Bt601Limited)
      .value("BT601_FULL", Colour::Bt601Full)
      .value("BT709_LIMITED", Colour::Bt709Limited)
      .value("BT709_FULL", Colour::Bt709Full);
}

}  // namespace es::bindings
