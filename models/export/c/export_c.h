#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "odeon/models/model.h"

namespace odeon {

/// Writes `model.c` and `model.h` into `folder`: C99 that needs only libm, and that
/// docs/export-c.md describes. Several models are averaged. The files are compiled and compared
/// with the library on the problem's first episode before they are put in place; the largest
/// difference is returned, relative to the size of each column. Throws InputError for a model that
/// C cannot carry, and if there is no compiler.
/// `needs_stiff` says that episodes which the problem no longer holds needed a stiff method.
double export_c(const std::vector<std::shared_ptr<Model>>& models, const Problem& problem,
                const std::filesystem::path& folder, const Execution& execution = {},
                bool needs_stiff = false);

}  // namespace odeon
