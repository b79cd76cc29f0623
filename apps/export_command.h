#pragma once

#include "odeon/apps/commands.h"
#include "odeon/apps/saved_run.h"

namespace odeon::command {

/// `export_model` for a run that has been read already. `folder` has been claimed.
void export_run(const SavedRun& run, const RunFolder& folder, ExportFormat format,
                const Execution& execution);

}  // namespace odeon::command
