#include "odeon/apps/python/binding.h"

namespace odeon::python {

void bind_odeint(pybind11::module_& /*module*/) {}

}  // namespace odeon::python
