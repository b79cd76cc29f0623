#pragma once

#include "odeon/core/odeint/odeint.h"

namespace odeon::odeint {

/// `solve_eagerly`, but nothing is kept for gradients except the results. The reverse pass solves
/// the states backwards, together with their adjoint and the parameters' gradients (Chen, Rubanova,
/// Bettencourt and Duvenaud, Neural Ordinary Differential Equations, 2018).
Parts solve_with_adjoint(const Function& f, const Parts& y0, const Tensor& times,
                         const Options& options, const Adjoint& adjoint);

}  // namespace odeon::odeint
