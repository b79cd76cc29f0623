#include "odeon/core/compile/cpu/tile.h"

#include <ATen/Parallel.h>
#include <c10/core/impl/alloc_cpu.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "odeon/core/compile/arrays/emit_arrays.h"
#include "odeon/core/compile/emit.h"
#include "odeon/core/compile/kernel_cache.h"

// Embedded by the build.
extern "C" const char odeon_cpu_abi[], odeon_cpu_vectors[], odeon_cpu_products[],
    odeon_cpu_layers[], odeon_cpu_entries[];

namespace odeon::compile {
namespace {

Kernel::Entry find_entry(const std::shared_ptr<void>& library, const char* name) {
  return reinterpret_cast<Kernel::Entry>(dlsym(library.get(), name));
}

std::string kernel_source(const KernelPlan& plan, const KernelLayout& layout,
                          const Recording* recording, ArrayData& arrays) {
  if (plan.has_arrays()) return emit_array_kernel(plan, layout, recording, arrays);
  const auto support = fmt::format("{}{}{}{}", &odeon_cpu_abi[0], &odeon_cpu_vectors[0],
                                   &odeon_cpu_products[0], &odeon_cpu_layers[0]);
  return emit_kernel(plan, layout, recording, support, &odeon_cpu_entries[0]);
}

void solve_for_kernel(void* solvers, int pattern, const double* entries, double* x,
                      bool transposed) {
  (*static_cast<std::deque<SparseLu>*>(solvers))[pattern].solve(entries, x, transposed);
}

double* doubles(const Memory& memory) { return reinterpret_cast<double*>(memory.data()); }

}  // namespace

Kernel::Kernel(const Trace& trace, const StepColumns& columns, const KernelShape& shape,
               const Recording* recording)
    : plan(trace, columns, shape.derivatives()),
      layout(plan, shape),
      library(load_kernel(kernel_source(plan, layout, recording, arrays))),
      prepare_fixed(find_entry(library, "odeon_prepare_fixed")),
      prepare_steps(find_entry(library, "odeon_prepare_steps")),
      prepare_alike(find_entry(library, "odeon_prepare_alike")),
      forward(find_entry(library, "odeon_forward")),
      reverse(find_entry(library, "odeon_reverse")),
      tangent(find_entry(library, "odeon_tangent")),
      run_program(reinterpret_cast<decltype(run_program)>(dlsym(library.get(), "odeon_program"))),
      tape_bytes(*static_cast<const long*>(dlsym(library.get(), "odeon_tape_bytes"))) {}

Memory::Memory(int64_t bytes, bool zeroed)
    : data_(static_cast<std::byte*>(c10::alloc_cpu(bytes + kOverreadBytes)), c10::free_cpu),
      size_(bytes) {
  // Tapes are streamed through, and would miss the table of small pages every few vectors.
  constexpr size_t kHugePage = 2 << 20;
  void* aligned = data();
  if (size_t left = bytes; std::align(kHugePage, kHugePage, aligned, left) != nullptr)
    madvise(aligned, left, MADV_HUGEPAGE);
  if (zeroed) std::memset(data(), 0, bytes);
  std::memset(data() + bytes, 0, kOverreadBytes);
}

Batch::Batch(std::shared_ptr<const Kernel> loaded, const Step& step, const Tensor& fitted_rows,
             const Tensor& fixed_rows)
    : kernel(std::move(loaded)),
      fitted(fitted_rows.detach().contiguous()),
      fixed(fixed_rows.contiguous()),
      weight_count(odeon::weight_count(step.weights)),
      shared(step.shared_values()),
      weights(kernel->layout.weights * kernel->real_bytes()) {
  const Reals packed(*kernel, weights.data());
  for (const auto& link : kernel->layout.weight_links) packed.set(link.packed, shared[link.shared]);
}

int64_t Batch::steps(const Schedule& schedule, int64_t tile) const {
  const int64_t rows = kernel->layout.shape.rows;
  const auto first = schedule.steps.begin() + tile * rows;
  return *std::max_element(first, first + std::min(rows, schedule.trajectories() - tile * rows));
}

int64_t Batch::chunks() const { return std::min<int64_t>(tiles(), at::get_num_threads()); }

void Batch::in_parallel(const std::function<void(int64_t, int64_t, int64_t)>& work) const {
  const auto count = chunks();
  at::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
    for (auto chunk = begin; chunk < end; ++chunk)
      work(chunk, tiles() * chunk / count, tiles() * (chunk + 1) / count);
  });
}

Tile::Tile(const Batch& batch, int64_t capacity)
    : batch_(batch),
      kernel_(*batch.kernel),
      signals_(capacity * kernel_.plan.columns.signals),
      raw_fixed_((kernel_.plan.columns.fixed + std::ssize(kernel_.plan.buffer_elements)) *
                 kernel_.layout.lanes * 8),
      raw_signals_(std::ssize(signals_) * kernel_.layout.lanes * 8, false),
      fixed_(std::ssize(kernel_.plan.per_trajectory) * kernel_.column_bytes()),
      table_(capacity * kernel_.table_bytes(), false),

      fitted_(kernel_.layout.fitted_columns * kernel_.column_bytes()),
      states_((capacity + 1) * kernel_.state_bytes()) {
  abi = {.raw_fixed = doubles(raw_fixed_),
         .raw_signals = doubles(raw_signals_),
         .fixed = fixed_.data(),
         .table = table_.data(),
         .weights = batch.weights.data(),
         .fitted = fitted_.data(),
         .states = states_.data(),
         .steps = capacity,
         .constants = kernel_.arrays.constants.data(),
         .runs = kernel_.arrays.runs.data(),
         .solve = solve_for_kernel,
         .solvers = &solvers_};
  for (const auto& pattern : kernel_.arrays.patterns) solvers_.emplace_back(pattern);
  const auto& plan = kernel_.plan;
  const auto lanes = kernel_.layout.lanes;
  const Reals fitted(kernel_, fitted_.data());
  for (int64_t i = plan.columns.fitted * lanes; const auto element : plan.weight_elements) {
    for (int64_t lane = 0; lane < lanes; ++lane) fitted.set(i++, batch.shared[element]);
  }
  for (int64_t column = plan.columns.fixed; const auto element : plan.buffer_elements) {
    std::fill_n(doubles(raw_fixed_) + lanes * column++, lanes, batch.shared[element]);
  }
}

void Tile::select(int64_t number) {
  const auto& columns = kernel_.plan.columns;
  const auto lanes = kernel_.layout.lanes;
  first_ = number * kernel_.layout.shape.rows;
  rows_ = std::min<int64_t>(kernel_.layout.shape.rows, batch_.fixed.size(0) - first_);
  const auto* fixed_rows = batch_.fixed.const_data_ptr<double>();
  const auto* fitted_rows = batch_.fitted.const_data_ptr<double>();
  const Reals fitted(kernel_, fitted_.data());
  for (int64_t lane = 0; lane < lanes; ++lane) {
    for (int64_t i = 0; i < columns.fixed; ++i) {
      doubles(raw_fixed_)[i * lanes + lane] = fixed_rows[trajectory(lane) * columns.fixed + i];
    }
    for (int64_t i = 0; i < columns.fitted; ++i) {
      fitted.set(i * lanes + lane, fitted_rows[trajectory(lane) * columns.fitted + i]);
    }
  }
  kernel_.prepare_fixed(&abi);
  // A trajectory's bits must not depend on which others its thread has run.
  for (auto& solver : solvers_) solver.forget();
  is_alike_ = std::ranges::all_of(kernel_.plan.per_step_columns, [&](int64_t column) {
    const auto* values = doubles(raw_fixed_) + column * lanes;
    return std::count(values, values + lanes, values[0]) == lanes;
  });
}

void Tile::load_carry(const Tensor& initial) const {
  const auto columns = kernel_.plan.columns.carry;
  const auto* values = initial.const_data_ptr<double>();
  const Reals states(kernel_, abi.states);
  for (int64_t lane = 0; lane < kernel_.layout.lanes; ++lane) {
    for (int64_t i = 0; i < columns; ++i)
      states.set(at(0, i, lane), values[trajectory(lane) * columns + i]);
  }
}

void Tile::set_signals(int64_t lane, const double* signals, int64_t steps) const {
  for (int64_t i = 0; i < steps * kernel_.plan.columns.signals; ++i) {
    doubles(raw_signals_)[i * kernel_.layout.lanes + lane] = signals[i];
  }
}

bool Tile::repeats_table(const Schedule& schedule) {
  const auto lanes = kernel_.layout.lanes;
  std::vector<double> key{
      static_cast<double>(batch_.steps(schedule, first_ / kernel_.layout.shape.rows))};
  for (int64_t lane = 0; lane < lanes; ++lane)
    key.push_back(static_cast<double>(schedule.twin_of(trajectory(lane))));
  for (const auto column : kernel_.plan.per_step_columns)
    std::copy_n(doubles(raw_fixed_) + column * lanes, lanes, std::back_inserter(key));
  return std::exchange(table_key_, key) == key;
}

void Tile::tabulate(const Schedule& schedule, int64_t first) {
  if (abi.steps == 0) return;
  const auto lanes = kernel_.layout.lanes;
  const auto twin = [&](int64_t lane) { return schedule.twin_of(trajectory(lane)); };
  for (int64_t lane = 0; lane < lanes; ++lane) {
    if (lane == 0 || twin(lane) != twin(lane - 1))
      schedule.signals(trajectory(lane), first, abi.steps, signals_.data());
    if (lane == 0 && abi.steps > 1 && is_alike_ &&
        std::ranges::all_of(std::views::iota(int64_t{1}, rows_),
                            [&](int64_t row) { return twin(row) == twin(0); })) {
      tabulate_once();
      return;
    }
    set_signals(lane, signals_.data(), abi.steps);
  }
  kernel_.prepare_steps(&abi);
}

void Tile::tabulate_once() {
  const auto lanes = kernel_.layout.lanes;
  auto part = abi;
  for (int64_t first = 0; first < abi.steps; first += lanes) {
    part.steps = std::min(lanes, abi.steps - first);
    part.table = static_cast<std::byte*>(abi.table) + first * kernel_.table_bytes();
    for (int64_t lane = 0; lane < lanes; ++lane)
      set_signals(
          lane,
          signals_.data() + (first + std::min(lane, part.steps - 1)) * kernel_.plan.columns.signals,
          1);
    kernel_.prepare_alike(&part);
  }
}

}  // namespace odeon::compile
