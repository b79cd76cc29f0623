#pragma once

#include "odeon/apps/own_parts.h"
#include "odeon/apps/python/binding.h"

namespace odeon::python {

/// Physics and networks that call Python, from an `odeon._parts.Parts`.
OwnParts own_parts_of(const pybind11::handle& parts);

}  // namespace odeon::python
