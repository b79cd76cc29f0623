#include "odeon/models/export/c/compiled_check.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include "odeon/core/compile/compiler_job.h"
#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/kernel_cache.h"
#include "odeon/core/files.h"

extern "C" const char odeon_c_check[];

namespace odeon::c_export {
namespace {

/// That of check.inc.
using Entry = const char* (*)(const double* times, const double* inputs, int64_t count,
                              const double* start, double* columns);

std::shared_ptr<void> load_c(const std::string& source) {
  // A hundred samples do not repay an optimiser.
  std::vector<std::string> command{
      compile::host_compiler(), "-x", "c", "-std=c99", "-O0", "-fPIC", "-shared", "-pipe", "-w"};
  const auto build = [&](const std::filesystem::path& path) {
    const compile::CompilerJob job(scratch_name(path.parent_path() / "compiling"));
    const auto built = job.folder() / "model.so";
    command.insert(command.end(), {path.string(), "-o", built.string(), "-lm"});
    job.run(command);
    return read_file(built);
  };
  const auto library = compile::cached_build(fmt::format("{}", fmt::join(command, " ")), source,
                                             {".c", ".so"}, build);
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw compile::Unsupported(dlerror());
  return {handle, dlclose};
}

/// One input at `times`, which include its knots.
Tensor resampled(const Column& column, const Tensor& knots, const Tensor& values,
                 const Tensor& times) {
  const auto before = at::bucketize(times, knots, false, true) - 1;
  const auto at_before = [&](const Tensor& all) { return all.index_select(0, before); };
  const auto elapsed = times - at_before(knots);
  if (column.use != ColumnUse::Measured) return at::where(elapsed == 0, at_before(values), NAN);
  if (column.interpolate == Interpolation::Hold) return at_before(values);
  const auto slopes = at::constant_pad_nd(values.diff() / knots.diff(), {0, 1});
  return at_before(values) + at_before(slopes) * elapsed;
}

}  // namespace

Tensor run_compiled(const CFiles& files, const Interface& interface,
                    const std::vector<std::shared_ptr<Model>>& models, const ExportCheck& check,
                    const Tensor& given_start) {
  const auto given = check.inputs(*models[0]);
  const auto& knots = given.at("t");
  const auto times = std::get<0>(at::_unique(at::cat({knots, check.times()})));
  const auto inputs = at::zeros({times.numel(), std::ssize(interface.inputs)}, at::kDouble);
  for (const auto& [definition, input] : interface.columns) {
    const auto values = given.at(interface.inputs[input].name)[0];
    inputs.select(1, input).copy_(
        resampled(*definition->binding.as<Column>(), knots, values, times));
  }

  const auto library =
      load_c("#define MODEL_SOURCE\n" + files.header + files.source + &odeon_c_check[0]);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): as dlsym requires.
  const auto run = reinterpret_cast<Entry>(dlsym(library.get(), "run_check"));
  const auto width = std::ssize(interface.states) + std::ssize(interface.outputs);
  const auto columns = at::empty({times.numel(), std::ssize(models), width}, at::kDouble);
  const auto start = given_start.defined() ? to_vector(given_start) : Numbers();
  const char* failure =
      run(times.const_data_ptr<double>(), inputs.const_data_ptr<double>(), times.numel(),
          start.empty() ? nullptr : start.data(), columns.data_ptr<double>());
  if (failure != nullptr) {
    throw NumericalError(fmt::format(
        "the exported model fails on the first episode, so it was not written: {}", failure));
  }
  return columns.index_select(0, at::bucketize(check.times(), times)).transpose(0, 1);
}

}  // namespace odeon::c_export
