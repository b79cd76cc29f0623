#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "odeon/models/model.h"

namespace odeon {

/// Writes a TorchScript file that needs nothing of Odeon; docs/export.md gives its signature.
/// Several models are averaged. The file is read back and compared with the library on the
/// problem's first episode before it is put in place; the largest difference is returned, relative
/// to the size of each column. Throws InputError if the physics cannot be traced.
/// `needs_stiff` says that episodes which the problem no longer holds needed a stiff method.
double export_torchscript(const std::vector<std::shared_ptr<Model>>& models, const Problem& problem,
                          const std::filesystem::path& file, const Execution& execution = {},
                          bool needs_stiff = false);

/// The same as Python source, which needs only torch and can be trained further. Its weights go
/// into `python_weights_file(file)`. There may be no Python here, so what is compared with the
/// library is the same code and weights, compiled as TorchScript.
double export_python(const std::vector<std::shared_ptr<Model>>& models, const Problem& problem,
                     const std::filesystem::path& file, const Execution& execution = {},
                     bool needs_stiff = false);

/// For `model.py`, that is `model_weights.pt` beside it.
std::filesystem::path python_weights_file(const std::filesystem::path& file);

}  // namespace odeon
