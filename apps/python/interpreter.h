#pragma once

#include <functional>
#include <memory>

#include "odeon/apps/python/binding.h"

/// How the library, which runs without the GIL, calls back to Python and hears of Ctrl-C.
namespace odeon::python {

/// A Python object that may be copied and dropped without the GIL.
using SharedObject = std::shared_ptr<pybind11::object>;
SharedObject share(pybind11::object object);

/// Sends the library's output to `odeon._console`, and lets Ctrl-C stop its compiler.
void connect_to_interpreter();

/// Runs `work` without the GIL. If Ctrl-C stopped it, that is raised as KeyboardInterrupt.
void run_interruptibly(const std::function<void()>& work);
/// For work inside `run_interruptibly`: whether it should save what it has, and stop.
bool is_interrupted();

/// Runs the user's code with the GIL. In a trace, an exception only means that the code does not
/// compile; if it is the code's own fault, the eager run raises it again.
void run_user_code(const std::function<void()>& code);

}  // namespace odeon::python
