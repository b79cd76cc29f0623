#include <fmt/ranges.h>

#include <map>
#include <ranges>

#include "odeon/apps/python/binding.h"
#include "odeon/core/compile/compiler_job.h"
#include "odeon/core/compile/interception.h"
#include "odeon/core/error.h"
#include "odeon/core/odeint/odeint.h"

namespace odeon::python {
namespace {

namespace py = pybind11;

/// While `f` is recorded, an exception is a reason to go on eagerly, and Ctrl-C must not be one.
/// `f` takes the GIL for each call, and to let go of its function.
odeint::Function interruptible(odeint::Function f) {
  return [f = std::move(f)](const Tensor& t, const odeint::Parts& y) {
    try {
      return f(t, y);
    } catch (const py::error_already_set& error) {
      const py::gil_scoped_acquire gil;
      if (compile::Interception::is_active() && error.matches(PyExc_KeyboardInterrupt))
        throw compile::CompilerStopped();
      throw;
    }
  };
}

using OptionReaders = std::map<std::string, std::function<void(py::handle)>>;

template <class Value>
std::function<void(py::handle)> reader_of(Value& option) {
  return [&option](py::handle given) { option = given.cast<Value>(); };
}

OptionReaders fixed_step_readers(odeint::Options& options) {
  return {{"step_size", reader_of(options.step_size)},
          {"grid_constructor", [&](py::handle grid) { options.grid = grid.cast<Tensor>().cpu(); }},
          {"interp",
           [&](py::handle given) {
             const auto name = given.cast<std::string>();
             require(name == "linear" || name == "cubic", "interp must be 'linear' or 'cubic'");
             options.is_cubic = name == "cubic";
           }},
          {"perturb",
           [](py::handle given) { require(!given.cast<bool>(), "Odeon lacks perturb=True"); }}};
}

OptionReaders adaptive_step_readers(odeint::Options& options) {
  auto& control = options.control;
  const auto times_reader = [](std::vector<double>& times) {
    return [&times](py::handle given) { times = to_vector(given.cast<Tensor>()); };
  };
  return {{"max_step", reader_of(options.max_step)},
          {"max_num_steps",
           [&](py::handle given) {
             options.max_num_steps = static_cast<int64_t>(std::min(given.cast<double>(), 1e18));
           }},
          {"first_step", reader_of(control.first_step)},
          {"min_step", reader_of(control.min_step)},
          {"safety", reader_of(control.safety)},
          {"ifactor", reader_of(control.ifactor)},
          {"dfactor", reader_of(control.dfactor)},
          {"step_t", times_reader(control.step_t)},
          {"jump_t", times_reader(control.jump_t)},
          // It asks for times that are at least this exact, and those are float64 always.
          {"dtype", [](py::handle) {}}};
}

odeint::Options options_from(const std::string& method, double rtol, double atol,
                             const py::dict& given) {
  odeint::Options options{.method = method, .rtol = rtol, .atol = atol};
  const auto readers = odeint::has_fixed_steps(method) ? fixed_step_readers(options)
                                                       : adaptive_step_readers(options);
  for (const auto& [key, value] : given) {
    const std::string name = py::str(key);
    require(readers.contains(name), "the method '{}' has no option '{}'; it has {}", method,
            excerpt(name), fmt::join(std::views::keys(readers), ", "));
    try {
      if (!value.is_none()) readers.at(name)(value);
    } catch (const py::cast_error&) {
      Place{}.fail("the option '{}' cannot be {}", name, excerpt(std::string(py::repr(value))));
    }
  }
  return options;
}

}  // namespace

void bind_odeint(py::module_& module) {
  py::class_<odeint::Options>(module, "OdeintOptions").def(py::init(&options_from));
  py::class_<odeint::Adjoint>(module, "Adjoint")
      .def(py::init<odeint::Options, bool, std::vector<Tensor>>());
  module.def(
      "odeint",
      [](const odeint::Function& f, const odeint::Parts& y0, const Tensor& times,
         const odeint::Options& options, const std::optional<odeint::Adjoint>& adjoint) {
        auto [states, obstacle] = odeint::solve(interruptible(f), y0, times, options, adjoint);
        return std::pair(std::move(states), std::move(obstacle));
      },
      py::call_guard<py::gil_scoped_release>());
}

}  // namespace odeon::python
