#pragma once

#include "odeon/core/data/samples.h"

namespace odeon {

/// Whether `samples`, which come from these `rows` of a column, have different values at one time.
/// That is right for a jump, and for stamps that are coarser than the rows. Throws InputError if
/// the cause is rather a clock change, or several nodes.
bool check_shared_stamps(const FileColumn& column, const Series& samples,
                         std::span<const size_t> rows);

}  // namespace odeon
