#include "odeon/models/export/export.h"

#include <fmt/ranges.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include <algorithm>
#include <list>
#include <sstream>

#include "odeon/core/files.h"
#include "odeon/core/system/system_ode.h"
#include "odeon/models/export/export_check.h"
#include "odeon/models/export/solver_script.h"
#include "odeon/models/pinn.h"
#include "odeon/models/surrogate.h"
#include "odeon/models/ude.h"
#include "odeon/models/windowed_pinn.h"

extern "C" const char odeon_script_forward[], odeon_script_pinn[], odeon_script_single_network[],
    odeon_script_windows[];

namespace odeon {
namespace {

/// The stiff method grows with the cube of the states. A larger system gets it only if its own
/// episodes need it.
constexpr int64_t kStatesAlwaysStiff = 4;

void add_network(ScriptBuilder& script, const Pinn& model) {
  script.method("network",
                {[&](const StepInputs& in) { return model.forward(in.signals, in.carry); },
                 {.carry = model.system()->states(), .signals = 1},
                 script.networks().weights,
                 script.networks().buffers});
  script.attribute("end", model.end());
  script.source(&odeon_script_pinn[0]);
  script.source(&odeon_script_single_network[0]);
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
  script.buffer("window_weights", at::cat(weights));
  script.buffer("gains", model.features().gains);
  script.buffer("centres", model.features().centres);
  script.attribute("first_window", first);
  script.attribute("end", end);
  script.source(&odeon_script_windows[0]);
  script.source(&odeon_script_pinn[0]);
}

torch::jit::Module script_of(const Model& model, const Problem& problem, const Execution& execution,
                             bool needs_stiff) {
  ScriptBuilder script(model, problem);
  const auto& system = model.system();
  if (const auto* ude = model.as<Ude>()) {
    const auto& options = ude->solver_options();
    const bool may_be_stiff = needs_stiff || options.step ||
                              system->states() <= kStatesAlwaysStiff ||
                              ude->predict(problem.outputs, execution).method->is_stiff();
    add_solver(script, ode_of(system, script.networks()), options, may_be_stiff);
  }
  if (const auto* surrogate = model.as<Surrogate>()) {
    add_solver(script, ode_of(system, script.networks(), surrogate->flow_map(system)),
               surrogate->solver_options(), false);
  }
  if (const auto* pinn = model.as<Pinn>()) add_network(script, *pinn);
  if (const auto* pinn = model.as<WindowedPinn>()) add_windows(script, *pinn, *problem.outputs);
  return script.finish();
}

torch::jit::Module mean_of(const std::vector<torch::jit::Module>& members) {
  if (members.size() == 1) return members[0];
  torch::jit::Module ensemble("OdeonEnsemble");
  ensemble.register_attribute("training", c10::BoolType::get(), false);
  for (const auto* name : {"columns", "nodes", "units", "ranges"})
    ensemble.register_attribute(name, members[0].attr(name).type(), members[0].attr(name));
  std::vector<std::string> calls;
  for (const auto& member : members) {
    ensemble.register_module(fmt::format("member{}", calls.size()), member);
    calls.push_back(fmt::format("self.member{}.forward(times, y0, inputs, node)", calls.size()));
  }
  const std::string_view forward(&odeon_script_forward[0]);
  ensemble.define(fmt::format("{}\n    return torch.stack([{}]).mean(0)\n",
                              forward.substr(0, forward.find('\n')), fmt::join(calls, ", ")));
  return ensemble;
}

std::vector<c10::IValue> arguments_for(const ExportCheck& check, const Model& model, bool with_y0) {
  c10::Dict<std::string, Tensor> inputs;
  for (const auto& [name, values] : check.inputs(model)) inputs.insert(name, values);
  return {check.times(), with_y0 ? c10::IValue(check.initial_states(model)) : c10::IValue(), inputs,
          to_indices({0})};
}

}  // namespace

double export_torchscript(const std::vector<std::shared_ptr<Model>>& models, const Problem& problem,
                          const std::filesystem::path& file, const Execution& execution,
                          bool needs_stiff) {
  const at::NoGradGuard no_gradients;
  std::list<ModelVisit> on_cpu;
  for (const auto& model : models) on_cpu.emplace_back(*model, at::kCPU);
  const ExportCheck check(problem, execution);
  std::vector<torch::jit::Module> members;
  for (const auto& model : models)
    members.push_back(script_of(*model, problem, execution, needs_stiff));
  std::stringstream bytes;
  mean_of(members).save(bytes);
  const auto loaded = torch::jit::load(bytes);

  // One call does not repay the time that optimising its graph takes.
  const torch::jit::GraphOptimizerEnabledGuard unoptimised(false);
  double worst = 0;
  for (size_t i = 0; const auto& model : models) {
    auto member =
        models.size() == 1 ? loaded : loaded.attr(fmt::format("member{}", i++)).toModule();
    const auto arguments = arguments_for(check, *model, member.attr("needs_y0").toBool());
    worst =
        std::max(worst, check.require_agreement(*model, member.forward(arguments).toTensor()[0]));
  }
  write_file(file, bytes.view());
  return worst;
}

}  // namespace odeon
