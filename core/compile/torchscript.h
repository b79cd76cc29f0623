#pragma once

#include <span>
#include <string>
#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon::compile {

/// The source of a TorchScript method `name(self, carry, fitted, fixed, signals)` that computes
/// `outputs` for any batch size, on any device.
///
/// It reads the module's buffers `shared`, the step's weights and buffers laid end to end, and
/// `constants`, to which this appends: a number written in a script would pass through float32.
std::string emit_torchscript(std::string_view name, const Graph& graph, std::span<const Id> outputs,
                             std::vector<double>& constants);

// Its parts. Instruction n is called `vn`.

std::string script_expression(const Graph& graph, Id id, std::vector<double>& constants);
/// `pattern` with the instruction's arguments for `{0}`, `{1}` and `{2}`.
std::string script_call(std::string_view pattern, const Instruction& instruction);
/// These values side by side, `[rows, values]`.
std::string script_columns(const Graph& graph, std::span<const Id> ids);

}  // namespace odeon::compile
