#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "odeon/core/compile/schedule.h"
#include "odeon/core/solve/solver_options.h"
#include "odeon/core/solve/switches.h"
#include "odeon/core/system/sampler.h"

namespace odeon {

/// The times that one episode's steps land on: its start, its wanted times and its switches.
struct Stops {
  std::vector<double> times;
  std::vector<bool> is_switch;
  std::vector<int32_t> of_results;               ///< For each wanted time, its position in `times`.
  std::map<double, std::vector<double>> shifts;  ///< Of the switches that move with fitted values.
};

/// Episodes with equal stops share them.
std::vector<std::shared_ptr<const Stops>> find_stops(const Sampler& sampler,
                                                     const SwitchFinder& finder,
                                                     const Tensor& fitted);

/// The steps of one episode.
struct Grid {
  std::shared_ptr<const Stops> stops;
  std::vector<double> times;
  std::vector<int32_t> of_stops;  ///< For each stop, its position in `times`.
};

/// Divides the time between stops into equal steps, no longer than `options.step`.
std::vector<std::shared_ptr<const Grid>> fixed_grids(
    const std::vector<std::shared_ptr<const Stops>>& stops, const SolverOptions& options);

/// The schedule for SystemStep::advance. `fitted` is defined only if switches move.
std::shared_ptr<Schedule> schedule_steps(std::shared_ptr<const Sampler> sampler,
                                         std::vector<std::shared_ptr<const Grid>> grids,
                                         const Tensor& fitted);

}  // namespace odeon
