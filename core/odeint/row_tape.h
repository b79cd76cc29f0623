#pragma once

#include "odeon/core/compile/step.h"
#include "odeon/core/odeint/tape_recorder.h"

namespace odeon::odeint {

/// What a function does to one row of its batch.
struct RowTape {
  Tape tape;
  int64_t rows;
};

/// Finds which leading dimensions of the state are a batch, by evaluating the function on a few
/// rows. A vector or a number is one row. Throws Unsupported if rows read each other, or if the
/// compiler lacks an operation.
RowTape split_into_rows(const Subject& subject, const Evaluation& whole);

}  // namespace odeon::odeint
