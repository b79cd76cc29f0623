#include "odeon/apps/python/binding.h"

namespace odeon::python {

void bind_runs(pybind11::module_& /*module*/) {}

}  // namespace odeon::python
