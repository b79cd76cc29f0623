#pragma once

#include "odeon/core/options/setting.h"

namespace odeon {

/// Replaces each table's `file` and names of columns by the numbers that they stand for, in the
/// bindings of this block. A run then holds its tables, and needs their files no more.
void read_table_files(const Setting& block);

}  // namespace odeon
