#include "odeon/apps/python/binding.h"
#include "odeon/core/error.h"

PYBIND11_MODULE(_native, module) {
  pybind11::register_exception<odeon::InputError>(module, "InputError", PyExc_ValueError);
  pybind11::register_exception<odeon::NumericalError>(module, "NumericalError", PyExc_RuntimeError);
  module.attr("version") = ODEON_VERSION;
  odeon::python::bind_odeint(module);
  odeon::python::bind_runs(module);
}
