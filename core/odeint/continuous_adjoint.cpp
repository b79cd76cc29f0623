#include "odeon/core/odeint/continuous_adjoint.h"

#include <torch/csrc/autograd/custom_function.h>

#include <ranges>

#include "odeon/core/compile/reversible.h"
#include "odeon/core/error.h"
#include "odeon/core/odeint/direction.h"
#include "odeon/core/odeint/eager_solve.h"
#include "odeon/core/odeint/parts.h"

namespace odeon::odeint {
namespace {

struct AdjointProblem : torch::CustomClassHolder {
  Function f;
  std::vector<Shape> shapes;
  Options options;
  Adjoint adjoint;

  /// For all states in one row.
  Tensor rate(const Tensor& time, const Tensor& state) const {
    const auto parts = from_rows(state, shapes);
    return to_rows(like_states(f(as_time_for(time, state), parts), parts), 1);
  }

  /// For the states, their adjoint and then the parameters' gradients.
  Parts augmented_rate(const Tensor& time, const Parts& augmented) const {
    Parts unknowns{augmented[0].detach().requires_grad_()};
    unknowns.insert(unknowns.end(), adjoint.parameters.begin(), adjoint.parameters.end());
    const auto own = [&] {
      const at::AutoGradMode recording(true);
      return rate(time, unknowns[0]);
    }();
    auto rates = compile::gradients_along({own}, {-augmented[1]}, unknowns);
    for (auto [change, unknown] : std::views::zip(rates, unknowns)) {
      if (!change.defined()) change = at::zeros_like(unknown);
    }
    rates.insert(rates.begin(), own.detach());
    return rates;
  }
};

/// Its inputs are the initial states in one row, the times, and then the parameters.
struct AdjointSolve : torch::autograd::Function<AdjointSolve> {
  static Tensor forward(torch::autograd::AutogradContext* context, at::TensorList inputs,
                        const c10::intrusive_ptr<AdjointProblem>& problem) {
    const auto y0 = from_rows(inputs[0], problem->shapes);
    const auto parts = solve_eagerly(problem->f, y0, inputs[1], problem->options);
    auto states = to_rows(parts, inputs[1].numel()).unsqueeze(1).clone();
    context->save_for_backward({states, inputs[1]});
    context->saved_data["problem"] = c10::IValue::make_capsule(problem);
    return states;
  }

  static Parts backward(torch::autograd::AutogradContext* context, const Parts& seeds) {
    require(!at::GradMode::is_enabled(),
            "odeint_adjoint has no second derivatives of a func that runs eagerly; use odeint");
    const auto problem = c10::static_intrusive_pointer_cast<AdjointProblem>(
        context->saved_data["problem"].toCapsule());
    const auto saved = context->get_saved_variables();
    const auto& states = saved[0];
    const auto& times = saved[1];
    const auto& [options, is_seminorm, parameters] = problem->adjoint;
    const auto backwards = in_negated_time(
        [&](const Tensor& time, const Parts& all) { return problem->augmented_rate(time, all); });

    // A result moves with its time at the rate there, and the start moves all the other way.
    const auto time_gradients = at::zeros_like(times);
    const auto note_time_gradient = [&](int64_t i, const Tensor& adjoint) {
      if (times.requires_grad())
        time_gradients[i] = at::real((problem->rate(times[i], states[i]).conj() * adjoint).sum());
    };
    Parts augmented{states[-1], at::zeros_like(states[-1])};
    for (const auto& parameter : parameters) augmented.push_back(at::zeros_like(parameter));
    for (auto i = times.numel() - 1; i > 0; --i) {
      note_time_gradient(i, seeds[0][i]);
      augmented[0] = states[i];
      augmented[1] = augmented[1] + seeds[0][i];
      augmented = solve_eagerly(backwards, augmented, -times.slice(0, i - 1, i + 1).flip(0),
                                in_negated_time(options), is_seminorm ? 2 : SIZE_MAX);
      for (auto& part : augmented) part = part[1];
    }
    note_time_gradient(0, -augmented[1]);

    Parts gradients{augmented[1] + seeds[0][0], time_gradients};
    for (size_t i = 2; const auto& parameter : parameters) {
      const auto& own = augmented[i++];
      gradients.push_back(parameter.is_complex() ? own : at::real(own));
    }
    gradients.emplace_back();
    return gradients;
  }
};

}  // namespace

Parts solve_with_adjoint(const Function& f, const Parts& y0, const Tensor& times,
                         const Options& options, const Adjoint& adjoint) {
  const auto problem = c10::make_intrusive<AdjointProblem>();
  problem->f = f;
  problem->shapes = shapes_of(y0);
  problem->options = options;
  problem->adjoint = adjoint;
  std::erase_if(problem->adjoint.parameters, std::not_fn(&Tensor::requires_grad));
  Parts inputs{to_rows(y0, 1), times};
  std::ranges::copy(problem->adjoint.parameters, std::back_inserter(inputs));
  return from_rows(AdjointSolve::apply(at::TensorList(inputs), problem), problem->shapes);
}

}  // namespace odeon::odeint
