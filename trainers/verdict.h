#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace odeon {

/// How well one observed variable, or one long vector, is fitted. Sizes are root mean squares after
/// the variable's transform, and leave out the outliers.
struct VariableFit {
  std::string name;
  double residual = NAN;
  /// The part of the residual that changes at random from one sample to the next. NaN with too few
  /// samples to tell.
  double noise = NAN;
  double explained = NAN;      ///< The share of the variance; 0 is as good as a constant.
  double correlation = NAN;    ///< Of neighbouring residuals.
  bool has_structure = false;  ///< That correlation is more than chance, and the fit is not exact.
  bool noise_is_proportional = false;  ///< The noise grows with the signal, and was weighted so.
};

/// An observation that lies far from both the model and its neighbours.
struct Outlier {
  std::string variable;
  std::string node;
  double time;
  double observed;
  double predicted;
};

/// What the learned terms gained on data that were held back. The errors are pooled over the
/// variables, each relative to its spread.
struct LearnedGain {
  enum class Action : uint8_t { Kept, Shrunk, SwitchedOff };

  double physics_error;  ///< Infinite if the physics alone cannot be solved.
  double model_error;
  Action action = Action::Kept;
};

/// Whether a fit to data can be trusted.
struct Verdict {
  enum class Grade : uint8_t {
    Good,       ///< Only noise is left.
    Structure,  ///< The model follows the data, but leaves more than noise.
    Failed,     ///< The command exits with status 1.
  };

  Grade grade = Grade::Good;
  std::string summary;  ///< The grade in a sentence; for a failure, its cause.
  std::vector<VariableFit> variables;
  std::vector<Outlier> outliers;
  int64_t starts = 1;    ///< How many were tried.
  int64_t segments = 0;  ///< With starts of their own, if one shot cannot follow the data.
  std::optional<LearnedGain> gain;
  std::vector<std::string> warnings;
};

}  // namespace odeon
