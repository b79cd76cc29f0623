#pragma once

#include "odeon/models/model.h"

// What all formats take from a problem in the same way.

namespace odeon {

/// The first episode of each node, which stands for the node.
std::shared_ptr<const Timeline> first_episodes(const Timeline& all);

/// Whether a formula reads this definition.
bool is_read(const System& system, const Definition& definition);

/// Throws InputError for a problem whose models no format can carry.
void require_exportable(const Problem& problem);

/// Whether an export of this model is to hold the stiff method too.
bool may_be_stiff(const Model& model, const Problem& problem, const Execution& execution);

}  // namespace odeon
