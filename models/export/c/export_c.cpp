#include "odeon/models/export/c/export_c.h"

#include <algorithm>
#include <list>

#include "odeon/core/compile/graph.h"
#include "odeon/core/files.h"
#include "odeon/models/export/c/compiled_check.h"
#include "odeon/models/export/exportable.h"

namespace odeon {
namespace c_export {
namespace {

template <class Work>
auto or_fail(std::string_view complaint, Work work) {
  try {
    return work();
  } catch (const compile::Unsupported& reason) {
    throw InputError(fmt::format("{}: {}", complaint, reason.what()));
  }
}

}  // namespace
}  // namespace c_export

double export_c(const std::vector<std::shared_ptr<Model>>& models, const Problem& problem,
                const std::filesystem::path& folder, const Execution& execution, bool needs_stiff) {
  const at::NoGradGuard no_gradients;
  std::list<ModelVisit> on_cpu;
  for (const auto& model : models) on_cpu.emplace_back(*model, at::kCPU);
  require_exportable(problem);
  const c_export::Interface interface(problem);
  const bool has_stiff_method = needs_stiff || std::ranges::any_of(models, [&](const auto& model) {
                                  return may_be_stiff(*model, problem, execution);
                                });
  const auto files = c_export::or_fail("the model cannot be exported as C", [&] {
    return c_export::c_files(models, interface, has_stiff_method);
  });

  const ExportCheck check(problem, execution);
  const bool restarts = problem.outputs->episodes[0].restarts;
  const auto found = c_export::or_fail("the C files cannot be compiled for their check", [&] {
    return c_export::run_compiled(files, interface, models, check,
                                  restarts ? check.initial_states(*models[0]) : Tensor());
  });
  double worst = 0;
  for (int64_t i = 0; const auto& model : models)
    worst = std::max(worst, check.require_agreement(*model, found[i++]));
  write_file(folder / "model.h", files.header);
  write_file(folder / "model.c", "#define MODEL_SOURCE\n#include \"model.h\"\n" + files.source);
  return worst;
}

}  // namespace odeon
