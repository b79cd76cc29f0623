#pragma once

#include "odeon/models/export/c/c_files.h"
#include "odeon/models/export/export_check.h"

namespace odeon::c_export {

/// Compiles the files with the host compiler, steps through the check's times, and gives
/// `[members, times, columns]`. `given_start` replaces the first node's own, if it is defined.
/// Throws NumericalError if a step fails, and Unsupported if the compiler does.
Tensor run_compiled(const CFiles& files, const Interface& interface,
                    const std::vector<std::shared_ptr<Model>>& models, const ExportCheck& check,
                    const Tensor& given_start);

}  // namespace odeon::c_export
