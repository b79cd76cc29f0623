#pragma once

#include <torch/csrc/jit/api/module.h>

#include <string>
#include <vector>

#include "odeon/core/compile/script_program.h"
#include "odeon/core/compile/trace.h"
#include "odeon/models/model.h"

namespace odeon {

/// Assembles the TorchScript module of one model. The user's names enter it as data, never as code.
class ScriptBuilder {
 public:
  /// Adds what every model has: its tables of parameters, `initial` and `readout`.
  ScriptBuilder(const Model& model, const Problem& problem);

  const Networks& networks() const { return networks_; }
  void attribute(const std::string& name, const c10::IValue& value) {
    module_.register_attribute(name, value.type(), value);
  }
  void buffer(const std::string& name, const Tensor& value) {
    module_.register_buffer(name, value.detach().clone());
  }
  /// `step` must have the tensors of `networks()`.
  void method(std::string_view name, const Step& step);
  void method(std::string_view name, const compile::Graph& graph,
              std::span<const compile::Id> outputs);
  void method(std::string_view name, const Program& program, compile::ScriptValues values);
  /// Throws InputError if it cannot be traced.
  static compile::Trace traced(const Step& step);
  void source(std::string_view text) { source_ += text; }

  /// Needs a method `solve` by now.
  torch::jit::Module finish();

 private:
  void add_parameters(const Model& model, const Problem& problem);
  void add_inputs(const System& system);

  torch::jit::Module module_{"Odeon"};
  Networks networks_;
  std::vector<double> constants_;
  std::string source_;
};

}  // namespace odeon
