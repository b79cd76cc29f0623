#include "odeon/apps/export_command.h"

#include "odeon/apps/console.h"
#include "odeon/apps/start.h"
#include "odeon/core/warnings.h"
#include "odeon/models/export/c/export_c.h"
#include "odeon/models/export/export.h"

namespace odeon::command {

void export_run(const SavedRun& run, const RunFolder& folder, ExportFormat format,
                const Execution& execution) {
  require(format != ExportFormat::Python, "this format is not written yet");
  const bool is_c = format == ExportFormat::C;
  const auto file = is_c ? folder.exported().replace_extension(".c") : folder.exported();
  const bool is_outline = run.problem.observations.timeline == nullptr;
  const bool needs_stiff = is_outline && run.checkpoint.texts.contains("stiff");
  const double difference =
      is_c ? export_c(run.models, run.problem, file.parent_path(), execution, needs_stiff)
           : export_torchscript(run.models, run.problem, file, execution, needs_stiff);
  print_rows({{"model", file.string()},
              {"checked", fmt::format("within {:.1g} of the library", difference)}});
}

void export_model(const Options& options, ExportFormat format) {
  const WarningLog log;
  const auto execution = set_up(options);
  const SavedRun run(options.input, options.assignments, execution, {}, DataUse::None);
  export_run(run, folder_for_addition(options), format, execution);
}

}  // namespace odeon::command
