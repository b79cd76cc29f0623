#pragma once

#include <string>
#include <vector>

#include "odeon/core/compile/control.h"

namespace odeon::compile {

/// TorchScript takes a hundred times as long for an operation on tensors as for one on numbers.
enum class ScriptValues : uint8_t {
  Tensors,  ///< All rows at once.
  Numbers,  ///< Row after row. The program must have no layers.
};

/// The source of a TorchScript method `name(self, fitted, fixed, tables)` that runs the program and
/// gives its logs, each with the number of the row as a first column. See `emit_torchscript` for
/// `constants`. Throws Unsupported if the program cannot be traced.
std::string emit_script_program(std::string_view name, const Program& program, ScriptValues values,
                                std::vector<double>& constants);

}  // namespace odeon::compile
