#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/error.h"
#include "odeon/core/tensor.h"

namespace odeon {

struct Shapes;

/// Gives a parameter by name: `[batch]` for a scalar, and `[batch, size]` otherwise.
using Parameters = std::function<Tensor(const std::string&)>;

/// A value that is too much for a formula, as tensor code. All its values are `[batch, size]`.
struct Computation {
  std::vector<std::string> reads;  ///< Any of `t`, the states and the parameters.
  std::function<Tensor(const std::function<Tensor(const std::string&)>&)> code;
};

/// A state or a parameter.
struct Quantity {
  std::string name;
  std::string unit;
  std::string description;
  std::vector<double> default_value;  ///< Empty if the configuration must give one.
  std::vector<std::string> labels;    ///< One for each element of a vector; none for a scalar.
  bool any_size = false;              ///< It takes the size of its binding.
  Place place;                        ///< Where it is declared, if in a file.
  std::string
      min;  ///< Formulas of parameters at which a state stops, unless `limits` replace them.
  std::string max;
  /// A state whose column of `rhs` is kept at zero, and whose initial value is only a first guess.
  bool algebraic = false;
  /// An output's value. For a state or a parameter, a default in place of `default_value`.
  std::string formula;
  Computation computed;  ///< In place of `formula`. `rhs` cannot read an output of this kind.

  bool has_formula() const { return !formula.empty() || computed.code; }
  bool has_default() const { return !default_value.empty() || has_formula(); }
  int64_t size() const { return labels.empty() ? 1 : std::ssize(labels); }
};

/// An event that ends an episode where its formula falls to zero.
struct StopCondition {
  std::string name;
  std::string falls;
};

struct PhysicsInfo {
  std::string summary;
  std::vector<Quantity> states;
  std::vector<Quantity> parameters;
  std::vector<Quantity> outputs;  ///< `rhs` can read those with a `formula` like parameters.
  std::vector<StopCondition> stops;
  std::string time_unit;  ///< What t counts, as `time.unit` names it; empty if any will do.
  /// False if none of its `min`, `max` or `abs` can come and go within a step. Adaptive steps then
  /// do not look for that, which makes their kernel far smaller.
  bool has_narrow_bends = true;
  /// If set, the default initial states are an equilibrium while the parameters named here have
  /// these values. Learned terms of the states are then held at their offsets there.
  std::optional<std::map<std::string, double>> equilibrium;
};

/// A system of differential equations, unaware of trainers, files, devices and kernels.
///
/// All tensors are float64, with one row per node. To be compiled, a function must treat each row
/// on its own, use `torch::where` for branches, and neither read values nor change them in place.
/// One that does not still runs, eagerly.
class Physics {
 public:
  Physics() = default;
  Physics(const Physics&) = delete;
  Physics& operator=(const Physics&) = delete;
  virtual ~Physics() = default;

  virtual PhysicsInfo info() const = 0;

  /// dy/dt. `time` is `[batch]`; `state` and the result are `[batch, states]`, in the order of
  /// `info().states`, with vectors laid end to end.
  virtual Tensor rhs(const Tensor& time, const Tensor& state,
                     const Parameters& parameters) const = 0;

  /// What a PINN drives to zero, `[batch, states]`, given its own dy/dt as `rate`.
  virtual Tensor residual(const Tensor& time, const Tensor& state, const Tensor& rate,
                          const Parameters& parameters) const {
    return rate - rhs(time, state, parameters);
  }

  /// Why measured data cannot be meant as they are bound, such as a wrong unit or sign; empty if
  /// they can. `state` and `rate` are observed between neighbouring samples, and NaN where they are
  /// not.
  virtual std::string implausible(const Tensor& /*state*/, const Tensor& /*rate*/,
                                  const Parameters& /*parameters*/) const {
    return {};
  }

  /// Tensors of the module's own that kernels take as arguments instead of constants. A product
  /// `at::linear(x, matrix)` with one of them is a loop, however large the matrix.
  virtual std::vector<Tensor> buffers() const { return {}; }

  /// For physics whose sizes follow from its bindings: a copy for these `states`, which begin with
  /// its own, and for these constants. Null if it serves as it is.
  virtual std::shared_ptr<const Physics> shaped(const std::vector<Quantity>& /*states*/,
                                                const Shapes& /*shapes*/) const {
    return nullptr;
  }
};

}  // namespace odeon
