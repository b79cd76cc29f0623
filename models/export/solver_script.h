#pragma once

#include "odeon/models/export/script_builder.h"

namespace odeon {

/// Gives the script its method `solve`, from the programs and steps that the library itself runs.
/// With `method: auto`, the stiff method goes in only if `may_be_stiff`.
void add_solver(ScriptBuilder& script, Ode ode, SolverOptions options, bool may_be_stiff);

}  // namespace odeon
