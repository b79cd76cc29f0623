#include "odeon/apps/export_command.h"

#include "odeon/apps/console.h"
#include "odeon/apps/start.h"
#include "odeon/core/warnings.h"
#include "odeon/models/export/c/export_c.h"
#include "odeon/models/export/export.h"

namespace odeon::command {

void export_run(const SavedRun& run, const RunFolder& folder, ExportFormat format,
                const Execution& execution) {
  const bool is_outline = run.problem.observations.timeline == nullptr;
  const bool needs_stiff = is_outline && run.checkpoint.texts.contains("stiff");
  const auto agreement = [](double difference) {
    return fmt::format("within {:.1g} of the library", difference);
  };
  if (format == ExportFormat::Python) {
    const auto file = folder.exported().replace_extension(".py");
    const double difference = export_python(run.models, run.problem, file, execution, needs_stiff);
    print_rows({{"model", file.string()},
                {"weights", python_weights_file(file).string()},
                {"checked", agreement(difference) + ", as TorchScript"}});
    return;
  }
  if (format == ExportFormat::C) {
    const double difference =
        export_c(run.models, run.problem, folder.path(), execution, needs_stiff);
    print_rows({{"model", folder.exported().replace_extension(".c").string()},
                {"checked", agreement(difference)}});
    return;
  }
  const auto file = folder.exported();
  const double difference =
      export_torchscript(run.models, run.problem, file, execution, needs_stiff);
  print_rows({{"model", file.string()}, {"checked", agreement(difference)}});
}

void export_model(const Options& options, ExportFormat format) {
  const WarningLog log;
  const auto execution = set_up(options);
  const SavedRun run(options.input, options.assignments, execution, {}, DataUse::None);
  export_run(run, folder_for_addition(options), format, execution);
}

}  // namespace odeon::command
