#include "odeon/apps/python/interpreter.h"

#include <chrono>
#include <optional>
#include <utility>

#include "odeon/apps/commands.h"
#include "odeon/core/compile/compiler_job.h"
#include "odeon/core/compile/tracer.h"
#include "odeon/core/warnings.h"

namespace odeon::python {
namespace {

/// What Python raised at a point where the library could not stop at once.
thread_local std::optional<pybind11::error_already_set> deferred_exception;

/// Runs Python's own signal handlers, so that the library needs none.
bool signal_handler_raised() {
  // Waiting for the GIL takes milliseconds if another thread is busy, and iterations may take less.
  constexpr std::chrono::milliseconds kBetweenChecks(50);
  thread_local std::chrono::steady_clock::time_point last_check;
  if (std::chrono::steady_clock::now() - last_check < kBetweenChecks) return false;
  const pybind11::gil_scoped_acquire gil;
  last_check = std::chrono::steady_clock::now();
  if (PyErr_CheckSignals() == 0) return false;
  deferred_exception.emplace();
  return true;
}

/// Sets Python's error to the deferred exception.
void restore_interruption() {
  if (auto deferred = std::exchange(deferred_exception, std::nullopt)) {
    deferred->restore();
  } else {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  }
}

/// The GIL must be held.
pybind11::object console_function(const char* name) {
  return pybind11::module_::import("odeon._console").attr(name);
}

/// Destructors write too, so this must not throw.
void write_through(const char* function, std::string_view text) {
  const pybind11::gil_scoped_acquire gil;
  try {
    console_function(function)(pybind11::bytes(text.data(), text.size()));
  } catch (const pybind11::error_already_set& error) {
    deferred_exception = error;
  }
}

void warn_through_python(std::string_view message) {
  run_user_code([&] { console_function("warn")(pybind11::bytes(message.data(), message.size())); });
}

bool console_redraws_lines() {
  const pybind11::gil_scoped_acquire gil;
  return console_function("redraws_lines")().cast<bool>();
}

}  // namespace

SharedObject share(pybind11::object object) {
  return {new pybind11::object(std::move(object)), [](const pybind11::object* held) {
            if (Py_IsInitialized() == 0) return;  // It ends with the process.
            const pybind11::gil_scoped_acquire gil;
            delete held;
          }};
}

void connect_to_interpreter() {
  output() = {.results = [](std::string_view text) { write_through("write_results", text); },
              .progress = [](std::string_view text) { write_through("write_progress", text); },
              .warning = warn_through_python,
              .redraws_lines = console_redraws_lines};
  compile::stop_compiling_when(signal_handler_raised);
  pybind11::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const compile::CompilerStopped&) {
      restore_interruption();
    } catch (const command::Interrupted& stopped) {
      write_through("report_saved", stopped.folder.string());
      restore_interruption();
    }
  });
}

void run_interruptibly(const std::function<void()>& work) {
  deferred_exception.reset();
  {
    const pybind11::gil_scoped_release without_gil;
    work();
  }
  if (!deferred_exception) return;
  restore_interruption();
  throw pybind11::error_already_set();
}

bool is_interrupted() { return deferred_exception || signal_handler_raised(); }

void run_user_code(const std::function<void()>& code) {
  const pybind11::gil_scoped_acquire gil;
  try {
    code();
  } catch (const pybind11::error_already_set& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) {
      deferred_exception = error;
      // Training saves when this comes up in the middle of an iteration.
      throw compile::CompilerStopped();
    }
    if (compile::Tracer::active() == nullptr || !error.matches(PyExc_Exception)) throw;
    const std::string reason = pybind11::str(error.value());
    throw compile::Unsupported(reason.substr(0, reason.find('\n')));
  }
}

}  // namespace odeon::python
