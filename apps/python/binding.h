#pragma once

#include <pybind11/functional.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>
#include <torch/csrc/utils/pybind.h>

namespace odeon::python {

// Each adds its part to `odeon._native`.
void bind_odeint(pybind11::module_& module);
void bind_runs(pybind11::module_& module);

}  // namespace odeon::python
