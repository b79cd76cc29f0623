#include "odeon/core/compile/arrays/jacobian_check.h"

#include <torch/csrc/autograd/autograd.h>

#include "odeon/core/compile/eager/eager_executor.h"
#include "odeon/core/compile/eager/placement.h"
#include "odeon/core/compile/kernel_check.h"

namespace odeon::compile {

void check_array_jacobians(Executor& fused, const KernelShape& shape,
                           const std::shared_ptr<const Step>& step, const Tensor& initial,
                           const Tensor& fitted, const Schedule& schedule) {
  const auto slice = schedule.beginning(1, 2);
  const auto start = initial.detach().narrow(0, 0, 1).cpu();
  auto unknowns = step->weights;
  unknowns.push_back(fitted.detach().narrow(0, 0, 1).cpu().clone().requires_grad_());
  Tensor mix;
  Tensor found;
  fused.sensitivities_from(start, start.new_zeros({1, start.size(1), 0}), unknowns.back().detach(),
                           *slice, [&](const Sensitivities& block) {
                             mix = at::linspace(1, 2, block.values.size(1), at::kDouble);
                             found = at::matmul(mix, block.jacobian[0]);
                           });
  if (found.numel() == 0) return;

  const at::AutoGradMode recording(true);
  const Placement on_cpu(at::kCPU);
  const auto mixed = make_eager_executor(step)->run(start, unknowns.back(), slice)[0].dot(mix);
  auto expected = mixed.requires_grad()
                      ? torch::autograd::grad({mixed}, unknowns, {}, false, false, true)
                      : std::vector<Tensor>(unknowns.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!expected[i].defined()) expected[i] = at::zeros_like(unknowns[i]);
  }
  require_agreement(found, end_to_end(expected, at::kCPU), shape, "derivatives");
}

}  // namespace odeon::compile
