#pragma once

#include <vector>

#include "odeon/core/episodes/integrator.h"
#include "odeon/models/model.h"

namespace odeon {

/// Coordinates for a model's fitted columns in which a unit changes any value by about its own
/// size, however far that is from its start. For a value with a bound they are `FittedValue::raw`.
/// One without is a hyperbolic sine of its coordinate, so that it can pass through zero.
class SearchSpace {
 public:
  explicit SearchSpace(const Model& model);

  int64_t size() const { return is_free_.numel(); }
  /// `[columns]`: false for those that are frozen.
  const Tensor& is_free() const { return is_free_; }
  /// All take and give `[rows, columns]`.
  Tensor from_raw(const Tensor& raw) const;
  Tensor to_raw(const Tensor& points) const;
  Tensor values(const Tensor& points) const;
  Tensor slopes(const Tensor& points) const;

  /// A Latin hypercube within `reach` of the starts of the bindings. With `flips`, some values
  /// without a bound change their sign.
  Tensor draw(int64_t count, double reach, bool flips, const at::Generator& generator) const;

 private:
  const Model& model_;
  Tensor is_free_;
  Tensor is_unbounded_;
  Tensor signs_;   ///< Of the starts.
  Tensor widths_;  ///< Of the linear stretch around zero, in units of `raw`.
};

/// Points in a SearchSpace, each for the episodes of one subject.
struct Candidates {
  Tensor points;
  std::vector<int64_t> subjects;
  Tensor losses;  ///< The mean squares of their weighted residuals; infinite for a failure.

  int64_t size() const { return std::ssize(subjects); }
  Candidates select(const std::vector<int64_t>& rows) const;
};

/// Levenberg-Marquardt for many candidates at once, as trajectories of one batch. Each has its own
/// damping, and leaves the batch when it has converged.
class BatchDescent {
 public:
  struct Options {
    Tensor sigmas;
    int64_t most_steps;  ///< Of the solver, for one episode.
    Execution execution;
  };

  /// Gives an episode's subject.
  using SubjectOf = std::function<int64_t(const Episode&)>;

  BatchDescent(const Model& model, const SearchSpace& space, const Integrator& solver,
               SubjectOf subject_of, Options options)
      : model_(model),
        space_(space),
        solver_(solver),
        subject_of_(std::move(subject_of)),
        options_(std::move(options)) {}

  /// Moves each candidate downhill on its subject's episodes among `observations`. A warm-up stops
  /// sooner, and leaves alone what those cannot yet tell.
  void descend(const Observations& observations, bool is_warm_up, Candidates& candidates) const;
  /// Only sets their losses.
  void evaluate(const Observations& observations, Candidates& candidates) const;

 private:
  class Batch;

  const Model& model_;
  const SearchSpace& space_;
  const Integrator& solver_;
  SubjectOf subject_of_;
  Options options_;
};

}  // namespace odeon
