#pragma once

#include <functional>
#include <string>
#include <vector>

#include "odeon/core/compile/script_program.h"
#include "odeon/core/compile/trace.h"
#include "odeon/models/export/script.h"
#include "odeon/models/export/script_names.h"
#include "odeon/models/model.h"

namespace odeon {

/// Assembles the script of one model, in either dialect. Methods stand in the order of adding.
class ScriptBuilder {
 public:
  /// Adds what every model has: its weights, its tables of parameters, its physics and `forward`.
  /// That calls a method `solve`, which is still to be added.
  ScriptBuilder(const Model& model, const Problem& problem, compile::Dialect dialect);

  const Networks& networks() const { return networks_; }
  void attribute(const std::string& name, const c10::IValue& value) {
    script_.attributes.emplace_back(name, value);
  }
  void buffer(const std::string& name, const Tensor& value) { add_tensor("", name, value, false); }
  void parameter(const std::string& name, const Tensor& value) {
    add_tensor("", name, value, true);
  }
  /// `step` must have the tensors of `networks()`.
  void method(std::string_view name, const Step& step);
  void method(std::string_view name, const compile::Graph& graph,
              std::span<const compile::Id> outputs);
  void method(std::string_view name, const Program& program, compile::ScriptValues values);
  /// Throws InputError if it cannot be traced.
  static compile::Trace traced(const Step& step);
  void source(std::string_view text) { script_.methods += text; }

  Script finish();

 private:
  /// A method that takes one point of the system.
  struct Formulas {
    std::string name;
    std::string purpose;
    int64_t states = 0;  ///< The columns of its argument `carry`.
    std::vector<std::string> results;
    std::function<Tensor(const Point&)> function;
  };

  /// Gives its path.
  std::string add_tensor(const std::string& child, const std::string& name, const Tensor& value,
                         bool is_trainable);
  void add_weights(const Model& model);
  void add_physics(const System& system);
  void add_formulas(const System& system, const Formulas& formulas);
  void add_fits(const Model& model, const Timeline& nodes);
  void add_parameters(const Model& model, const Problem& problem, const Timeline& nodes);
  void add_inputs(const System& system);

  Networks networks_;
  compile::ScriptScope scope_;
  Identifiers children_;
  Script script_;
};

}  // namespace odeon
