#pragma once

#include "odeon/core/compile/trace.h"
#include "odeon/core/solve/iteration_matrix.h"
#include "odeon/core/solve/ode.h"

// What a trace of an Ode's functions as arrays tells about how to solve it.

namespace odeon {

/// Arrays, if unrolling them would make much code.
Form form_for(const compile::Trace& arrays, const Ode& ode);
/// Whether it is mostly separate equations, which should be rolled up.
bool is_unrolled(const compile::Trace& arrays);
/// Whether anything jumps or bends as states and time move, or is a curved formula of time.
/// Only then is there something to find in a trace of scalars.
bool may_switch(const compile::Trace& arrays);

/// `equations` is a Step from the states to the Ode's rate. If it is null, any entry may be filled.
/// Throws InputError if they are too many.
Sparsity find_sparsity(const Ode& ode, const Step* equations);

/// Explicit steps that are worth taking to spare a stiff solve. For a few states, that is mostly
/// the compiling of its kernel.
constexpr double kAffordableSteps = 5000;
/// The same for arrays, whose factors may be cheap, as along a line, or very dear.
double affordable_steps(const Ode& ode, const Step& equations);

}  // namespace odeon
