#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/ScopeExit.h>

#include "odeon/apps/export_command.h"
#include "odeon/apps/python/binding.h"
#include "odeon/apps/python/interpreter.h"
#include "odeon/apps/python/python_parts.h"
#include "odeon/apps/run_model.h"
#include "odeon/apps/start.h"
#include "odeon/core/warnings.h"

namespace odeon::python {
namespace {

using command::Options;
using RunPath = std::filesystem::path;

/// Runs a command as its own process would: with gradients on, whatever mode the caller is in, and
/// with a number of threads that does not outlast it.
template <class Command>
auto run_command(const Command& call) {
  const auto restore_threads = c10::make_scope_exit([before = at::get_num_threads()] {
    if (at::get_num_threads() != before) at::set_num_threads(before);
  });
  decltype(call()) result;
  run_interruptibly([&] {
    const c10::InferenceMode with_autograd(false);
    result = call();
  });
  return result;
}

SavedRun open_run(const Options& options, const Execution& execution) {
  return SavedRun(options.input, options.assignments, execution, {}, DataUse::None, options.own);
}

void bind_options(pybind11::module_& module) {
  pybind11::enum_<Backend>(module, "Backend")
      .value("auto", Backend::Auto)
      .value("fused", Backend::Fused)
      .value("eager", Backend::Eager);
  pybind11::enum_<command::ExportFormat>(module, "ExportFormat")
      .value("torchscript", command::ExportFormat::TorchScript)
      .value("python", command::ExportFormat::Python)
      .value("c", command::ExportFormat::C);
  pybind11::class_<Options>(module, "Options")
      .def(pybind11::init(
          [](const pybind11::object& parts) { return Options{.own = own_parts_of(parts)}; }))
      .def_readwrite("input", &Options::input)
      .def_readwrite("config_text", &Options::config_text)
      .def_readwrite("out", &Options::out)
      .def_readwrite("overwrite", &Options::overwrite)
      .def_readwrite("assignments", &Options::assignments)
      .def_readwrite("device", &Options::device)
      .def_readwrite("threads", &Options::threads)
      .def_readwrite("backend", &Options::backend)
      .def("give_data",
           [](Options& options, const RunPath& file, const std::string& time,
              const std::string& zone) { options.data = command::GivenData{file, time, zone}; });
}

void bind_commands(pybind11::module_& module) {
  module.def("simulate", [](const Options& options) {
    return run_command([&] { return command::simulate(options); });
  });
  module.def("train", [](const Options& options, bool resume, const std::optional<RunPath>& from,
                         const std::vector<std::string>& freeze) {
    const command::TrainingOptions training{resume, from.value_or(""), freeze, is_interrupted};
    return run_command([&] { return command::train(options, training); });
  });
  module.def("predict", [](const Options& options, const std::vector<RunPath>& data) {
    return run_command([&] { return command::predict(options, data); });
  });
  module.def("explain",
             [](const Options& options, int64_t degree, const std::vector<std::string>& terms) {
               return run_command([&] { return command::explain(options, degree, terms); });
             });
  module.def("export", [](const Options& options, command::ExportFormat format) {
    return run_command([&] {
      const WarningLog log;
      const auto execution = command::set_up(options);
      const auto run = open_run(options, execution);
      const auto folder = command::folder_for_addition(options);
      command::export_run(run, folder, format, execution);
      return folder.path();
    });
  });
  module.def("save", [](const Options& options, const RunModel& model) {
    return run_command([&] { return command::save(options, model.models()); });
  });
  module.def("check_parts", [](const Options& options) {
    options.own.require_named_by(Setting::load(RunFolder(options.input).config()));
  });
}

/// For each member of an ensemble, its parameters or its buffers by their names in a checkpoint.
auto tensors_of_members(const RunModel& model, bool of_buffers) {
  std::vector<std::vector<std::pair<std::string, Tensor>>> members;
  for (const auto& member : model.models())
    members.push_back((of_buffers ? member->named_buffers() : member->named_parameters()).pairs());
  return members;
}

void bind_run_model(pybind11::module_& module) {
  pybind11::class_<RunModel>(module, "RunModel")
      .def(pybind11::init([](const Options& options) {
        return run_command([&] {
          const auto execution = command::set_up(options);
          return std::make_unique<RunModel>(open_run(options, execution), execution);
        });
      }))
      .def("forward",
           [](RunModel& model, const Tensor& times, const std::optional<Tensor>& y0,
              const std::map<std::string, Tensor>& inputs, const std::optional<Tensor>& node) {
             const BatchRequest request{times, y0.value_or(Tensor()), inputs,
                                        node.value_or(Tensor())};
             Tensor result;
             run_interruptibly([&] { result = model.forward(request); });
             return result;
           })
      .def("term", &RunModel::term)
      .def("fitted_values", &RunModel::fitted_values)
      .def("columns", &RunModel::columns)
      .def("nodes", &RunModel::nodes)
      .def("parameters", [](const RunModel& model) { return tensors_of_members(model, false); })
      .def("buffers", [](const RunModel& model) { return tensors_of_members(model, true); });
}

}  // namespace

void bind_runs(pybind11::module_& module) {
  connect_to_interpreter();
  bind_options(module);
  bind_commands(module);
  bind_run_model(module);
}

}  // namespace odeon::python
