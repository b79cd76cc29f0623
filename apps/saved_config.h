#pragma once

#include <string>

#include "odeon/apps/config.h"
#include "odeon/apps/run_folder.h"

namespace odeon {

/// Notes in a checkpoint's `origin` where the folder is.
void record_location(const RunFolder& folder, Archive& origin);

/// A run's config.yaml. If the folder has moved since `record_location`, each path follows it,
/// provided that the file is at the same place relative to the folder. Other paths stay.
Setting load_saved_config(const RunFolder& folder, const Archive& origin);

/// The first key in which a saved configuration, with today's defaults filled in, differs from one
/// that has been read; empty if there is none. Without `with_data_paths`, neither the names of the
/// data files count nor the time origin that was chosen from them.
std::string first_difference(const Setting& saved, const Config& given, bool with_data_paths);

}  // namespace odeon
