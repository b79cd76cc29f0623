#pragma once

#include <span>
#include <string>

#include "odeon/models/export/script.h"

namespace odeon {

// The two files of the Python format, from scripts in that dialect. Several scripts become
// `member0`, `member1` and so on of a module that gives their mean.

/// The text of a Python module, whose `load()` reads the weights from a file of that name beside
/// it.
std::string python_source(std::span<const Script> members, const std::string& weights_name);

/// That module's `state_dict`, as `torch.save` would write it.
std::string python_weights(std::span<const Script> members);

}  // namespace odeon
