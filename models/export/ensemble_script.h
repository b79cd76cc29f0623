#pragma once

#include <span>

#include "odeon/models/export/script.h"

namespace odeon {

/// What a member of an ensemble is called in it.
std::string member_name(size_t number);

/// The module that gives the mean of these. Each format adds them to it, under `member_name`.
Script ensemble_script(std::span<const Script> members);

}  // namespace odeon
