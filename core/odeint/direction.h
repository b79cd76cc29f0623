#pragma once

#include "odeon/core/odeint/odeint.h"

// Solvers go forwards. An equation whose time falls is solved in minus that time.

namespace odeon::odeint {

inline Function in_negated_time(Function f) {
  return [f = std::move(f)](const Tensor& t, const Parts& y) {
    auto rates = f(-t, y);
    for (auto& rate : rates) rate = -rate;
    return rates;
  };
}

inline Options in_negated_time(Options options) {
  if (options.grid.defined()) options.grid = -options.grid;
  for (auto* times : {&options.control.step_t, &options.control.jump_t}) {
    for (auto& time : *times) time = -time;
  }
  return options;
}

}  // namespace odeon::odeint
