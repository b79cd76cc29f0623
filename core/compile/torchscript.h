#pragma once

#include <span>
#include <string>
#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon::compile {

/// The source of a TorchScript method `name(self, carry, fitted, fixed, signals)` that computes
/// `outputs` for any batch size, on any device.
///
/// It reads the module's buffers `shared`, the step's parameters and buffers laid end to end, and
/// `constants`, to which this appends: a number written in a script would pass through float32.
std::string emit_torchscript(std::string_view name, const Graph& graph, std::span<const Id> outputs,
                             std::vector<double>& constants);

}  // namespace odeon::compile
