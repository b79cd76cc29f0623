#include "odeon/models/export/export.h"

#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include <algorithm>
#include <list>
#include <sstream>

#include "odeon/core/files.h"
#include "odeon/core/system/system_ode.h"
#include "odeon/models/export/ensemble_script.h"
#include "odeon/models/export/export_check.h"
#include "odeon/models/export/exportable.h"
#include "odeon/models/export/python_module.h"
#include "odeon/models/export/solver_script.h"
#include "odeon/models/export/torchscript_module.h"
#include "odeon/models/pinn.h"
#include "odeon/models/surrogate.h"
#include "odeon/models/ude.h"
#include "odeon/models/windowed_pinn.h"

extern "C" const char odeon_script_pinn[], odeon_script_single_network[], odeon_script_windows[];

namespace odeon {
namespace {

void add_network(ScriptBuilder& script, const Pinn& model) {
  script.source(&odeon_script_pinn[0]);
  script.source(&odeon_script_single_network[0]);
  script.method("network",
                {[&](const StepInputs& in) { return model.forward(in.signals, in.carry); },
                 {.carry = model.system()->states(), .signals = 1},
                 script.networks().weights,
                 script.networks().buffers});
  script.attribute("end", model.end());
}

void add_windows(ScriptBuilder& script, const WindowedPinn& model, const Timeline& timeline) {
  std::vector<Tensor> bounds;
  std::vector<Tensor> initial;
  std::vector<Tensor> weights;
  std::vector<int64_t> first{0};
  const double end = model.windows(timeline, 0, -INFINITY).bounds.back();
  for (int64_t n = 0; n < timeline.size(); ++n) {
    const auto& own = model.windows(timeline, n, -INFINITY);
    require(timeline.episodes[n].number == 0 && own.bounds.front() == timeline.episodes[0].start &&
                own.bounds.back() == end,
            "a PINN can be exported only if its nodes have one episode each, over the same time");
    bounds.push_back(to_tensor(own.bounds).unfold(0, 2, 1));
    initial.push_back(own.initial);
    weights.push_back(own.weights);
    first.push_back(first.back() + own.initial.size(0));
  }
  script.buffer("window_bounds", at::cat(bounds));
  script.buffer("window_initial", at::cat(initial));
  script.parameter("window_weights", at::cat(weights));
  script.buffer("exported_window_weights", at::cat(weights));
  script.buffer("gains", model.features().gains);
  script.buffer("centres", model.features().centres);
  script.attribute("first_window", first);
  script.attribute("end", end);
  script.source(&odeon_script_windows[0]);
  script.source(&odeon_script_pinn[0]);
}

Script script_of(const Model& model, const Problem& problem, const Execution& execution,
                 bool needs_stiff, compile::Dialect dialect) {
  ScriptBuilder script(model, problem, dialect);
  const auto& system = model.system();
  if (const auto* ude = model.as<Ude>()) {
    add_solver(script, ode_of(system, script.networks()), ude->solver_options(),
               needs_stiff || may_be_stiff(model, problem, execution));
  }
  if (const auto* surrogate = model.as<Surrogate>()) {
    add_solver(script, ode_of(system, script.networks(), surrogate->flow_map(system)),
               surrogate->solver_options(), false);
  }
  if (const auto* pinn = model.as<Pinn>()) add_network(script, *pinn);
  if (const auto* pinn = model.as<WindowedPinn>()) add_windows(script, *pinn, *problem.outputs);
  return script.finish();
}

std::vector<c10::IValue> arguments_for(const ExportCheck& check, const Model& model, bool with_y0) {
  c10::Dict<std::string, Tensor> inputs;
  for (const auto& [name, values] : check.inputs(model)) inputs.insert(name, values);
  return {check.times(), with_y0 ? c10::IValue(check.initial_states(model)) : c10::IValue(), inputs,
          to_indices({0})};
}

/// The models of one export, which stay on the CPU while it lasts.
class ScriptExport {
 public:
  ScriptExport(const std::vector<std::shared_ptr<Model>>& models, const Problem& problem,
               const Execution& execution, bool needs_stiff)
      : models_(models), problem_(problem), execution_(execution), needs_stiff_(needs_stiff) {
    for (const auto& model : models) on_cpu_.emplace_back(*model, at::kCPU);
  }

  std::vector<Script> scripts(compile::Dialect dialect) const {
    std::vector<Script> members;
    for (const auto& model : models_)
      members.push_back(script_of(*model, problem_, execution_, needs_stiff_, dialect));
    return members;
  }

  /// See ExportCheck::require_agreement.
  double require_agreement(const torch::jit::Module& module) const {
    const ExportCheck check(problem_, execution_);
    // One call does not repay the time that optimising its graph takes.
    const torch::jit::GraphOptimizerEnabledGuard unoptimised(false);
    double worst = 0;
    for (size_t i = 0; const auto& model : models_) {
      auto member = models_.size() == 1 ? module : module.attr(member_name(i++)).toModule();
      const auto arguments = arguments_for(check, *model, member.attr("needs_y0").toBool());
      worst =
          std::max(worst, check.require_agreement(*model, member.forward(arguments).toTensor()[0]));
    }
    return worst;
  }

 private:
  const std::vector<std::shared_ptr<Model>>& models_;
  const Problem& problem_;
  const Execution& execution_;
  bool needs_stiff_;
  at::NoGradGuard no_gradients_;
  std::list<ModelVisit> on_cpu_;
};

}  // namespace

double export_torchscript(const std::vector<std::shared_ptr<Model>>& models, const Problem& problem,
                          const std::filesystem::path& file, const Execution& execution,
                          bool needs_stiff) {
  const ScriptExport exporting(models, problem, execution, needs_stiff);
  std::stringstream bytes;
  torchscript_module(exporting.scripts(compile::Dialect::TorchScript)).save(bytes);
  const double difference = exporting.require_agreement(torch::jit::load(bytes));
  write_file(file, bytes.view());
  return difference;
}

std::filesystem::path python_weights_file(const std::filesystem::path& file) {
  return file.parent_path() / (file.stem().string() + "_weights.pt");
}

double export_python(const std::vector<std::shared_ptr<Model>>& models, const Problem& problem,
                     const std::filesystem::path& file, const Execution& execution,
                     bool needs_stiff) {
  const ScriptExport exporting(models, problem, execution, needs_stiff);
  const double difference = exporting.require_agreement(
      torchscript_module(exporting.scripts(compile::Dialect::TorchScript)));
  const auto members = exporting.scripts(compile::Dialect::Python);
  const auto weights = python_weights_file(file);
  const auto source = python_source(members, weights.filename().string());
  write_file(weights, python_weights(members));
  write_file(file, source);
  return difference;
}

}  // namespace odeon
