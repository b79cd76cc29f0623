#pragma once

#include <string>

#include "odeon/core/compile/control.h"
#include "odeon/core/compile/script_step.h"

namespace odeon::compile {

/// A script takes a hundred times as long for an operation on tensors as for one on numbers.
enum class ScriptValues : uint8_t {
  Tensors,  ///< All rows at once.
  Numbers,  ///< Row after row. The program must have no layers.
};

/// The source of a method `name(self, fitted, fixed, tables)` that runs the program and gives its
/// logs, each with the number of the row as a first column. They have no gradients. Throws
/// Unsupported if the program cannot be traced.
std::string emit_script_program(std::string_view name, const Program& program, ScriptValues values,
                                ScriptScope& scope);

}  // namespace odeon::compile
