#include "odeon/core/odeint/stand_ins.h"

#include <torch/csrc/autograd/custom_function.h>

#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/interception.h"
#include "odeon/core/solve/stepper.h"

namespace odeon::odeint {
namespace {

[[noreturn]] void refuse_gradient() { throw compile::Unsupported("it takes derivatives itself"); }

struct RefusedGradient : torch::autograd::Function<RefusedGradient> {
  static Tensor forward(torch::autograd::AutogradContext* /*context*/, at::TensorList state) {
    return at::empty({}, state[0].options());
  }
  static Parts backward(torch::autograd::AutogradContext* /*context*/, const Parts& /*seeds*/) {
    refuse_gradient();
  }
};

}  // namespace

Tensor stand_in_like(const Tensor& real) {
  return compile::unreadable(at::empty_strided(real.sizes(), real.strides(), real.options()));
}

void fill_stand_in(const Tensor& stand_in, const Tensor& real, const Tensor& source) {
  if (stand_in.requires_grad()) stand_in.detach_();
  stand_in.set_data(real.clone());
  if (source.requires_grad()) stand_in.copy_(with_gradient_of(source, real));
}

bool has_hooks(const Tensor& stand_in) {
  return stand_in.requires_grad() && !torch::autograd::impl::hooks(stand_in).empty();
}

StandInGraph::StandInGraph(const Parts& state) {
  for (const auto& part : state) part.requires_grad_();
  root_ = RefusedGradient::apply(at::TensorList(state));
  // A gradient along a result ends at this node, and does not pass through it.
  root_.register_hook([](const Tensor&) { refuse_gradient(); });
}

void StandInGraph::join(const Tensor& result) const {
  if (result.is_floating_point())
    torch::autograd::impl::set_gradient_edge(result, torch::autograd::impl::gradient_edge(root_));
}

}  // namespace odeon::odeint
