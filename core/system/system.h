#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "odeon/core/solve/ode.h"
#include "odeon/core/system/definitions.h"
#include "odeon/core/system/table_function.h"

namespace odeon {

/// All that core knows about learned terms.
struct Networks {
  /// A term's value, `[batch, size]`, from its inputs; with `each`, a row and one column for every
  /// element. If empty, each term rests at its offset.
  std::function<Tensor(const Definition& term, const Tensor& inputs)> call;
  std::vector<Tensor> weights;
  std::vector<Tensor> buffers;
  /// Whether terms are shifted to keep the module's equilibrium. Stand-ins for networks are not.
  bool keeps_equilibrium = false;
};

/// A physics module with every parameter bound: pure functions of a Point.
class System {
 public:
  using Home = Definition::Home;
  using Role = Definition::Role;

  /// Throws InputError for unknown names, circular definitions and sizes that do not fit.
  explicit System(SystemOptions options);

  const SystemOptions& options() const { return options_; }
  const PhysicsInfo& info() const { return info_; }
  const Definitions& definitions() const { return definitions_; }
  /// How many columns that tensor of a Point has.
  int64_t columns(Home home) const { return columns_.at(static_cast<size_t>(home)); }
  int64_t states() const { return columns(Home::State); }
  /// The definitions that are bound in a certain way, such as `bound<Fit>()`.
  template <class Kind>
  std::vector<const Definition*> bound() const {
    std::vector<const Definition*> found;
    for (const auto& definition : definitions_.all) {
      if (definition.binding.as<Kind>() != nullptr) found.push_back(&definition);
    }
    return found;
  }

  std::vector<std::string> state_names() const;
  /// Column names of the states, then of the outputs.
  std::vector<std::string> result_columns() const;
  /// The positions of the algebraic variables among the states, ascending. Their columns of `rhs`
  /// are to be kept at zero, and are no derivatives.
  const std::vector<int64_t>& algebraic() const { return algebraic_; }
  /// Throws InputError, which names `method`, if there are any.
  void require_no_algebraic(std::string_view method) const;
  /// The parameters that counts, indices and shifts read. Their values are built into the formulas,
  /// so changing their columns of a Point would change only their other uses.
  const std::vector<std::string>& structural_parameters() const { return structural_; }
  /// The names of the columns that a learned term's network takes.
  std::vector<std::string> input_columns(const std::string& term) const;
  /// Those columns, from the values of the term's inputs side by side. With `each`, every element
  /// has a row, so that the result is `[batch * size, columns]`.
  Tensor network_inputs(const Definition& term, const Tensor& values) const;
  /// The definitions that `rhs` reads.
  const std::vector<std::string>& rhs_needs() const { return rhs_needs_; }
  /// The definitions with this role for the states that have one.
  std::vector<std::string> with_role_for_states(Role role, size_t event = 0) const;
  /// Whether any of `names` reads that tensor of a Point, or for Home::Computed, a network.
  bool depends_on(const std::vector<std::string>& names, Home home) const;

  /// The named values side by side, `[batch, total size]`.
  Tensor values(const std::vector<std::string>& names, const Point& point,
                const Networks& networks) const;
  /// `[batch, states]`: the value with this role for each state that has one, else `otherwise`.
  Tensor for_states(Role role, const Tensor& otherwise, const Point& point,
                    const Networks& networks, size_t event = 0) const;
  /// The point's states as the start of an episode, put within their limits. A `fit` stays as it
  /// is, since only its first result can draw it back inside.
  Tensor confined_start(const Point& point) const;
  /// The module's own initial states for the point's parameters, whatever they are bound to.
  Tensor equilibrium(const Point& point) const;
  Tensor rhs(const Point& point, const Networks& networks) const;
  Tensor residual(const Point& point, const Tensor& rate, const Networks& networks) const;

  /// Physics::implausible, with learned terms at their offsets.
  std::string implausible(const Point& point, const Tensor& rate) const;

  /// A Step on this system: it has the system's fitted and fixed columns and the networks' tensors.
  Step step(const Networks& networks, int64_t carry, int64_t signals,
            std::function<Tensor(const StepInputs&)> function) const;

 private:
  std::vector<Tensor> evaluate(const std::vector<std::string>& names, const Point& point,
                               const Networks& networks) const;
  Tensor evaluate(const Definition& definition, const std::vector<Tensor>& known,
                  const Point& point, const Networks& networks) const;
  Tensor network_value(const Definition& term, const std::vector<Tensor>& known,
                       const Networks& networks) const;
  /// Puts into `known` a definition's value at the module's equilibrium, and all that it needs.
  const Tensor& at_equilibrium(size_t position, const Point& point,
                               std::vector<Tensor>& known) const;
  Tensor table_value(const Definition& definition, const std::vector<Tensor>& known) const;
  Tensor gather_states(Role role, const Tensor& otherwise, const std::vector<Tensor>& known,
                       size_t event = 0) const;
  Parameters parameters(const std::vector<Tensor>& known) const;
  /// The module's own columns of a tensor that has one for each state.
  Tensor of_module(const Tensor& columns) const;
  /// The module's rates, then the formulas of `algebraic`.
  Tensor known_rhs(const Point& point, const std::vector<Tensor>& known) const;
  void find_sizes();
  void find_algebraic();
  void check_spread_networks(const Point& point) const;
  void check_dependencies() const;

  SystemOptions options_;
  PhysicsInfo info_;
  Definitions definitions_;
  std::array<int64_t, 6> columns_{};
  std::map<std::string, TableFunction> table_functions_;
  std::vector<std::string> rhs_needs_;
  std::shared_ptr<const Physics> physics_;  ///< That of the options, shaped for these bindings.
  int64_t module_states_ = 0;
  std::vector<int64_t> algebraic_;
  std::vector<std::string> structural_;
};

}  // namespace odeon
