#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <vector>

#include "engine/error.h"

namespace es::bindings {

namespace py = pybind11;

template <class T>
using Dense = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T, class From>
py::array_t<T> to_array(const From* values, std::vector<py::ssize_t> shape) {
  py::array_t<T> array(std::move(shape));
  std::copy_n(values, array.size(), array.mutable_data());
  return array;
}

template <class Work>
decltype(auto) without_gil(Work&& work) {
  const py::gil_scoped_release unlocked;
  return work();
}

inline void require(bool condition, const char* message) {
  if (!condition) throw Error(Fault::Argument, message);
}

void bind_ops(py::module_&);
void bind_matching(py::module_&);

}  // namespace es::bindings
