#pragma once

#include <memory>

#include "odeon/core/compile/schedule.h"
#include "odeon/core/compile/step.h"

namespace odeon::compile {

struct PassGradients {
  Tensor initial;
  Tensor fitted;
  Tensor weights;  ///< Laid end to end.
};

/// One forward run of a kernel over a schedule, and the reverse run that belongs to it.
class ReversiblePass {
 public:
  ReversiblePass() = default;
  ReversiblePass(const ReversiblePass&) = delete;
  ReversiblePass& operator=(const ReversiblePass&) = delete;
  virtual ~ReversiblePass() = default;

  virtual Tensor forward(const Tensor& initial) = 0;
  virtual PassGradients reverse(const Tensor& result_gradient) const = 0;
};

/// Gradients of `outputs`, weighted by `seeds`, along `inputs`; undefined where there is none. They
/// are differentiable if autograd is recording, and the graph is kept.
std::vector<Tensor> gradients_along(const std::vector<Tensor>& outputs,
                                    const std::vector<Tensor>& seeds,
                                    const std::vector<Tensor>& inputs);

/// Runs the pass as one autograd function. For second derivatives, the step runs again eagerly.
Tensor run_under_autograd(std::unique_ptr<ReversiblePass> pass,
                          const std::shared_ptr<const Step>& step, const Tensor& initial,
                          const Tensor& fitted, const std::shared_ptr<const Schedule>& schedule);

/// A scalar as an autograd function, whose gradients were found with it. It has no second
/// derivatives.
Tensor with_known_gradients(Tensor value, PassGradients gradients,
                            const std::shared_ptr<const Step>& step, const Tensor& initial,
                            const Tensor& fitted);

}  // namespace odeon::compile
