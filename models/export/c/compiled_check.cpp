#include "odeon/models/export/c/compiled_check.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "odeon/core/compile/compiler_job.h"
#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/kernel_cache.h"
#include "odeon/core/episodes/cubic_input.h"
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

/// The times of the calls: those of the check, and between them those of the samples. A time at
/// which an input jumps comes twice.
std::vector<double> call_times(const Interface& interface, const ExportCheck& check) {
  auto times = to_vector(check.times());
  const double start = times.front();
  const double end = times.back();
  times.erase(std::ranges::unique(times).begin(), times.end());
  for (const auto& [definition, input] : interface.columns) {
    auto own = check.samples_of(*definition).times;
    std::erase_if(own, [&](double time) { return time <= start || time > end; });
    std::vector<double> both;
    std::ranges::set_union(times, own, std::back_inserter(both));
    times = std::move(both);
  }
  return times;
}

/// Writes one input at `times` into `values`, and a cubic one's slope into the column after.
void resample(const Definition& definition, const Series& samples, const std::vector<double>& times,
              const Tensor& values) {
  const auto& column = *definition.binding.as<Column>();
  const auto slopes = broken_spline_slopes(samples);
  auto rows = values.accessor<double, 2>();
  for (int64_t k = 0; k < std::ssize(times); ++k) {
    const double time = times[k];
    const bool is_before_jump = k + 1 < std::ssize(times) && times[k + 1] == time;
    const auto sample =
        samples.sample_before(is_before_jump ? std::nextafter(time, -INFINITY) : time);
    if (column.use != ColumnUse::Measured) {
      const bool fires = !samples.times.empty() && samples.times[sample] == time;
      rows[k][0] = fires ? samples.values[sample] : NAN;
      continue;
    }
    const CubicPiece piece(samples, slopes, sample);
    if (definition.is_cubic_column()) {
      rows[k][0] = piece.value(time);
      rows[k][1] = time == piece.from ? slopes[sample] : piece.slope(time);
    } else {
      rows[k][0] =
          column.interpolate == Interpolation::Hold ? piece.first_value : piece.chord(time);
    }
  }
}

}  // namespace

Tensor run_compiled(const CFiles& files, const Interface& interface,
                    const std::vector<std::shared_ptr<Model>>& models, const ExportCheck& check,
                    const Tensor& given_start) {
  const auto calls = call_times(interface, check);
  const auto times = to_tensor(calls);
  const auto inputs = at::zeros({times.numel(), std::ssize(interface.inputs)}, at::kDouble);
  for (const auto& [definition, input] : interface.columns)
    resample(*definition, check.samples_of(*definition), calls, inputs.slice(1, input));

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
  return columns.index_select(0, at::bucketize(check.times(), times, false, true) - 1)
      .transpose(0, 1);
}

}  // namespace odeon::c_export
