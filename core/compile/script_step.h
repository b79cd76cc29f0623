#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon::compile {

/// A script is torch code in Python's syntax. Its dialects spell a few things differently.
enum class Dialect : uint8_t { TorchScript, Python };

/// What the methods of one script have in common.
struct ScriptScope {
  struct Shared {
    std::string path;  ///< Of the attribute that holds it, such as `network_loss.weight0`.
    std::vector<int64_t> shape;
  };

  Dialect dialect = Dialect::TorchScript;
  std::vector<Shared> shared;  ///< In the order of Step::shared.
  /// Writing a method appends to these, and the module must hold them as its buffer `constants`.
  /// TorchScript keeps even single numbers here, since it would pass a literal through float32.
  std::vector<double> constants;
};

/// What some instructions are called. Any other is `vn`, after its number.
using ScriptNames = std::map<Id, std::string>;

/// The source of a method `name(self, carry, fitted, fixed, signals)` that computes `outputs` for
/// any batch size, on any device. In Python, it calls helpers from models/export/python.script.
std::string emit_script_step(std::string_view name, const Graph& graph, std::span<const Id> outputs,
                             ScriptScope& scope, ScriptNames names = {});

/// Whether a value cannot have this name, since the language or such a method gives it a meaning.
bool is_reserved_in_scripts(std::string_view name);

/// Exactly this float. The module must import `inf` and `nan`.
std::string python_number(double value);

/// Writes the instructions of one graph as expressions on tensors.
class ScriptExpressions {
 public:
  ScriptExpressions(const Graph& graph, ScriptScope& scope, ScriptNames names = {})
      : graph_(graph), scope_(scope), names_(std::move(names)) {}

  /// The statements that a method needs before any expression.
  std::string preamble() const;
  std::string name(Id id) const;
  std::string expression(Id id);
  /// `pattern` with the instruction's arguments for `{0}`, `{1}` and `{2}`.
  std::string call(std::string_view pattern, Id id) const;
  /// The same for a look-up, with its list for `{1}`.
  std::string look_up(std::string_view pattern, Id id);
  /// These values side by side, `[rows, values]`.
  std::string columns(std::span<const Id> ids) const;
  /// Statements that compute an operation again where autograd would get its gradient wrong.
  std::string mended_gradient(Id id) const;

 private:
  bool is_python() const { return scope_.dialect == Dialect::Python; }
  std::string constant(double value);
  std::string numbers(const std::vector<double>& values);
  std::string shared(int64_t offset, const std::vector<int64_t>& shape) const;
  std::string input(const Instruction& instruction) const;
  std::string layer(const Instruction& instruction) const;
  std::string collect(const Instruction& instruction);
  std::string factor(const Instruction& instruction);
  std::string of_arrays(const Instruction& instruction);

  const Graph& graph_;
  ScriptScope& scope_;
  ScriptNames names_;
};

}  // namespace odeon::compile
