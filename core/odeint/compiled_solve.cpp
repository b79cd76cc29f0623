#include "odeon/core/odeint/compiled_solve.h"

#include <ATen/SavedTensorHooks.h>
#include <torch/csrc/autograd/custom_function.h>

#include <ranges>

#include "odeon/core/compile/reversible.h"
#include "odeon/core/odeint/eager_solve.h"
#include "odeon/core/odeint/solver_cache.h"

namespace odeon::odeint {
namespace {

// The inputs of CompiledSolve.
constexpr int kInitialInput = 0;
constexpr int kTimesInput = 1;
constexpr int kFirstCaptureInput = 2;

/// While one exists, what autograd saves is the solver's own. Torch's checkpointing, for one, would
/// otherwise count it, and start the caller's function again to get it back.
class NoSavedTensorHooks {
 public:
  NoSavedTensorHooks() { at::SavedTensorDefaultHooks::set_tls_state({}); }
  NoSavedTensorHooks(const NoSavedTensorHooks&) = delete;
  NoSavedTensorHooks& operator=(const NoSavedTensorHooks&) = delete;
  ~NoSavedTensorHooks() { at::SavedTensorDefaultHooks::set_tls_state(callers_); }

 private:
  at::impl::SavedTensorDefaultHooksTLS callers_ = at::SavedTensorDefaultHooks::get_tls_state();
};

struct CompiledCall : torch::CustomClassHolder {
  std::shared_ptr<const KnownTape> known;
  Options options;
  bool takes_gradients = at::GradMode::is_enabled();
  Parts leaves;  ///< Of the solver's own graph, for each input.

  Function function_of(const Parts& inputs) const {
    return [this, captured = Parts(inputs.begin() + kFirstCaptureInput, inputs.end())](
               const Tensor& t, const Parts& y) { return known->tape.replay(t, y, captured); };
  }

  /// A result moves with its time at the rate there. The start moves the other way.
  Tensor gradient_along_times(const Parts& inputs, const Tensor& states, const Tensor& seed,
                              const Tensor& along_initial) const {
    const auto f = function_of(inputs);
    const auto times = inputs[kTimesInput].to(at::kDouble);
    Parts gradients;
    for (int64_t i = 0; i < times.numel(); ++i) {
      const auto rate =
          to_rows(f(times[i], from_rows(states[i], known->tape.state_shapes())), known->rows);
      gradients.push_back((rate * (i == 0 ? seed[0] - along_initial : seed[i])).sum());
    }
    return at::stack(gradients);
  }

  /// For second derivatives, and for a batch of seeds, the tape is solved again, eagerly.
  Parts eager_gradients(Parts inputs, const Tensor& seed) const {
    const at::AutoGradMode recording(true);
    // Autograd itself goes on from one input to any other that it was made from.
    for (auto& input : inputs) input = input.view_as(input);
    const auto y0 = from_rows(inputs[kInitialInput].to(at::kDouble), known->tape.state_shapes());
    const auto states = solve_eagerly(function_of(inputs), y0, inputs[kTimesInput], options);
    return compile::gradients_along(states, from_rows(seed, known->tape.state_shapes()), inputs);
  }
};

/// A solver holds its weights, and each call has its own. So the solver's graph stays in here,
/// where gradients along its weights become those along the captures.
struct CompiledSolve : torch::autograd::Function<CompiledSolve> {
  static Tensor forward(torch::autograd::AutogradContext* context, at::TensorList inputs,
                        const c10::intrusive_ptr<CompiledCall>& call) {
    const auto& y0 = inputs[kInitialInput];
    const auto& times = inputs[kTimesInput];
    const auto states = [&] {
      const NoSavedTensorHooks own_graph;
      const c10::InferenceMode ordinary_tensors(false);
      const at::AutoGradMode recording(call->takes_gradients);
      const auto initial = y0.detach().to(at::kDouble, false, true).contiguous();
      initial.requires_grad_(y0.requires_grad() || times.requires_grad());
      auto& solver = *call->known->solver;
      const std::scoped_lock lock(solver.mutex);
      auto solved = solver.solve(initial, times.detach(), call->options,
                                 inputs.slice(kFirstCaptureInput).vec(), call->leaves);
      call->leaves.insert(call->leaves.begin(), {initial, times.detach()});
      return solved;
    }();
    if (call->takes_gradients) {
      Parts saved;
      // A caller may refill a tensor, such as a control, before the reverse pass.
      for (const auto& input : inputs)
        saved.push_back(input.requires_grad() ? input : input.clone());
      saved.push_back(states);
      context->save_for_backward(std::move(saved));
      context->saved_data["call"] = c10::IValue::make_capsule(call);
    }
    return states.to(y0.scalar_type(), false, true, at::MemoryFormat::Contiguous);
  }

  static Parts backward(torch::autograd::AutogradContext* context, const Parts& seeds) {
    const auto call =
        c10::static_intrusive_pointer_cast<CompiledCall>(context->saved_data["call"].toCapsule());
    auto inputs = context->get_saved_variables();
    const auto states = inputs.back();
    inputs.pop_back();
    const auto seed = seeds[0].to(at::kDouble);
    Parts gradients;
    if (at::GradMode::is_enabled() || !seed.has_storage()) {
      gradients = call->eager_gradients(inputs, seed);
    } else {
      const std::scoped_lock lock(call->known->solver->mutex);
      gradients = compile::gradients_along({states}, {seed}, call->leaves);
      if (inputs[kTimesInput].requires_grad()) {
        gradients[kTimesInput] =
            call->gradient_along_times(inputs, states, seed, gradients[kInitialInput]);
      }
    }
    gradients.emplace_back();
    return gradients;
  }
};

}  // namespace

Parts solve_compiled(const Subject& subject, const Evaluation& whole, const Tensor& times,
                     const Options& options) {
  const auto call = c10::make_intrusive<CompiledCall>();
  {
    const NoSavedTensorHooks own_graph;
    call->known = solver_for(subject, whole, options);
  }
  call->options = options;
  Parts inputs{to_rows(subject.state, call->known->rows), times};
  inputs.insert(inputs.end(), whole.captured.begin(), whole.captured.end());
  call->takes_gradients &= std::ranges::any_of(inputs, &Tensor::requires_grad);
  try {
    return from_rows(CompiledSolve::apply(at::TensorList(inputs), call), shapes_of(subject.state));
  } catch (const compile::Unsupported& reason) {
    give_up_on(whole, options, reason.what());
    throw;
  }
}

}  // namespace odeon::odeint
