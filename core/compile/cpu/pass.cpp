#include "odeon/core/compile/cpu/pass.h"

#include <algorithm>
#include <cstring>

namespace odeon::compile {
namespace {

constexpr int64_t kSegmentBytes = 192 << 10;
constexpr int64_t kLongestSegment = 256;
constexpr int64_t kMostTapeBytes = 24 << 20;
constexpr int64_t kMostTableBytes = 512 << 20;
/// Sums in float32 move to float64 this often, before rounding adds up.
constexpr int64_t kStepsPerSum = 256;

}  // namespace

/// Points a tile at the memory of one segment after another.
class Pass::Cursor {
 public:
  explicit Cursor(const Pass& pass) : tile(pass.batch_, pass.segment_steps_), pass_(pass) {}

  void select(int64_t number) {
    tile.select(number);
    number_ = number;
    steps_ = pass_.batch_.steps(*pass_.schedule_, number);
  }

  int64_t segments() const {
    return std::max<int64_t>(1, (steps_ + pass_.segment_steps_ - 1) / pass_.segment_steps_);
  }

  void enter(int64_t segment, bool needs_table) {
    const auto& kernel = pass_.kernel_;
    first = segment * pass_.segment_steps_;
    tile.abi.steps = std::min(pass_.segment_steps_, steps_ - first);
    if (pass_.keeps_tapes_) {
      tile.abi.states = history() + first * kernel.state_bytes();
      tile.abi.tape = history() + tape_offset(kernel, steps_) + first * kernel.tape_bytes;
    }
    if (pass_.tables_.data() != nullptr) {
      tile.abi.table =
          pass_.tables_.data() + pass_.table_offsets_[number_] + first * kernel.table_bytes();
    }
    if (needs_table) tile.tabulate(*pass_.schedule_, first);
  }

  /// Calls `visit(position in a state array, position among the results)` for this segment.
  template <class Visit>
  void for_results(Visit visit) const {
    const auto outputs = pass_.kernel_.layout.outputs;
    tile.for_results(*pass_.schedule_, first == 0 ? 0 : first + 1, first + tile.abi.steps,
                     [&](int64_t row, int64_t result, int64_t step) {
                       for (int64_t i = 0; i < outputs; ++i)
                         visit(tile.at(step - first, i, row), result * outputs + i);
                     });
  }

  std::byte* checkpoint(int64_t segment) const {
    return history() + segment * pass_.kernel_.state_bytes();
  }
  static int64_t tape_offset(const Kernel& kernel, int64_t steps) {
    return (steps + 1) * kernel.state_bytes();
  }

  Tile tile;
  int64_t first = 0;

 private:
  std::byte* history() const { return pass_.history_.data() + pass_.history_offsets_[number_]; }

  const Pass& pass_;
  int64_t number_ = 0;
  int64_t steps_ = 0;
};

Pass::Pass(Batch batch, std::shared_ptr<const Schedule> schedule, PassCache& cache)
    : batch_(std::move(batch)),
      kernel_(*batch_.kernel),
      schedule_(std::move(schedule)),
      segment_steps_(
          std::max<int64_t>(1, std::min({kSegmentBytes / kernel_.tape_bytes, kLongestSegment,
                                         std::ranges::max(schedule_->steps)}))) {
  const bool reversible = kernel_.layout.shape.variant == Variant::Gradient;
  std::vector<int64_t> steps;
  int64_t total_steps = 0;
  for (int64_t tile = 0; tile < batch_.tiles(); ++tile) {
    total_steps += steps.emplace_back(batch_.steps(*schedule_, tile));
    table_offsets_.push_back(total_steps * kernel_.table_bytes());
  }
  keeps_tapes_ =
      reversible && total_steps * (kernel_.tape_bytes + kernel_.state_bytes()) <= kMostTapeBytes;
  for (const auto count : steps) {
    const auto vector = kernel_.layout.shape.vector_bytes;
    const auto tapes = (count * kernel_.tape_bytes + vector - 1) / vector * vector;
    history_offsets_.push_back(history_offsets_.back() +
                               (keeps_tapes_
                                    ? Cursor::tape_offset(kernel_, count) + tapes
                                    : (count / segment_steps_ + 1) * kernel_.state_bytes()));
  }
  if (reversible) {
    if (cache.history.is_shared() || cache.history.size() < history_offsets_.back()) {
      cache.history = Memory(history_offsets_.back(), false);
    }
    history_ = cache.history;
  }

  const std::vector buffers(batch_.shared.begin() + batch_.parameter_count, batch_.shared.end());
  const bool repeated = cache.schedule.lock() == schedule_ && cache.buffers == buffers;
  tables_are_filled_ = repeated && cache.tables.data() != nullptr;
  if (!tables_are_filled_) {
    const bool worth_keeping = (reversible || repeated) && table_offsets_.back() <= kMostTableBytes;
    cache.tables = worth_keeping ? Memory(table_offsets_.back(), false) : Memory();
  }
  cache.schedule = schedule_;
  cache.buffers = buffers;
  tables_ = cache.tables;
}

void Pass::forward_tile(Cursor& cursor, const Tensor& initial, double* results) const {
  auto& abi = cursor.tile.abi;
  for (int64_t segment = 0; segment < cursor.segments(); ++segment) {
    cursor.enter(segment, !tables_are_filled_);
    if (segment == 0) cursor.tile.load_carry(initial);
    if (history_.data() != nullptr && !keeps_tapes_)
      std::memcpy(cursor.checkpoint(segment), abi.states, kernel_.state_bytes());
    kernel_.forward(&abi);
    const Reals states(kernel_, abi.states);
    cursor.for_results([&](int64_t state, int64_t result) { results[result] = states[state]; });
    if (!keeps_tapes_) {
      std::memmove(abi.states,
                   static_cast<std::byte*>(abi.states) + abi.steps * kernel_.state_bytes(),
                   kernel_.state_bytes());
    }
  }
}

Tensor Pass::forward(const Tensor& initial) {
  auto results =
      at::empty({std::ssize(schedule_->result_steps), kernel_.layout.outputs}, at::kDouble);
  batch_.in_parallel(
      [&, start = initial.contiguous()](int64_t /*chunk*/, int64_t first, int64_t end) {
        Cursor cursor(*this);
        for (auto tile = first; tile < end; ++tile) {
          cursor.select(tile);
          forward_tile(cursor, start, results.data_ptr<double>());
        }
      });
  return results;
}

void Pass::reverse_tiles(int64_t first_tile, int64_t end_tile, const double* seeds,
                         const PassGradients& gradients, double* parameter_gradient) const {
  const auto& layout = kernel_.layout;
  const auto& columns = kernel_.plan.columns;
  const auto state_bytes = kernel_.state_bytes();
  const Memory tape(keeps_tapes_ ? 0 : segment_steps_ * kernel_.tape_bytes, false);
  const Memory state_memory((segment_steps_ + 1) * state_bytes);
  const Memory fitted_memory(layout.fitted_columns * kernel_.column_bytes());
  const Memory weight_memory(layout.weight_gradients * kernel_.real_bytes());
  const Reals of_states(kernel_, state_memory.data());
  const Reals of_fitted(kernel_, fitted_memory.data());
  const Reals of_weights(kernel_, weight_memory.data());
  Cursor cursor(*this);
  auto& tile = cursor.tile;
  tile.abi.tape = tape.data();
  tile.abi.state_gradients = state_memory.data();
  tile.abi.fitted_gradient = fitted_memory.data();
  tile.abi.weight_gradient = weight_memory.data();

  int64_t unsummed_steps = 0;
  const auto sum_weights = [&] {
    for (const auto& link : layout.gradient_links)
      parameter_gradient[link.shared] += of_weights[link.packed];
    std::memset(weight_memory.data(), 0, weight_memory.size());
    unsummed_steps = 0;
  };
  const auto sum_fitted = [&] {
    for (int64_t row = 0; row < tile.rows(); ++row) {
      auto* own =
          gradients.fitted.data_ptr<double>() + (tile.first_trajectory() + row) * columns.fitted;
      for (int64_t i = 0; i < layout.fitted_columns; ++i) {
        (i < columns.fitted
             ? own[i]
             : parameter_gradient[kernel_.plan.parameter_elements[i - columns.fitted]]) +=
            of_fitted[i * layout.lanes + row];
      }
    }
    std::memset(fitted_memory.data(), 0, fitted_memory.size());
  };

  for (auto number = first_tile; number < end_tile; ++number) {
    cursor.select(number);
    std::memset(state_memory.data(), 0, state_bytes);
    for (auto segment = cursor.segments() - 1; segment >= 0; --segment) {
      cursor.enter(segment, tables_.data() == nullptr);
      if (!keeps_tapes_) {
        std::memcpy(tile.abi.states, cursor.checkpoint(segment), state_bytes);
        kernel_.forward(&tile.abi);
      }
      std::memmove(state_memory.data() + tile.abi.steps * state_bytes, state_memory.data(),
                   state_bytes);
      std::memset(state_memory.data(), 0, tile.abi.steps * state_bytes);
      cursor.for_results([&](int64_t state, int64_t result) {
        of_states.set(state, of_states[state] + seeds[result]);
      });
      kernel_.reverse(&tile.abi);
      sum_fitted();
      unsummed_steps += tile.abi.steps;
      if (unsummed_steps >= kStepsPerSum) sum_weights();
    }
    auto* initial = gradients.initial.data_ptr<double>() + tile.first_trajectory() * columns.carry;
    for (int64_t i = 0; i < tile.rows() * columns.carry; ++i) {
      initial[i] = of_states[tile.at(0, i % columns.carry, i / columns.carry)];
    }
  }
  sum_weights();
}

PassGradients Pass::reverse(const Tensor& result_gradient) const {
  const auto seeds = result_gradient.contiguous();
  const auto shared = std::ssize(batch_.shared);
  PassGradients gradients{
      at::empty({schedule_->trajectories(), kernel_.plan.columns.carry}, at::kDouble),
      at::zeros_like(batch_.fitted), at::zeros({batch_.chunks() * shared}, at::kDouble)};
  auto* sums = gradients.parameters.data_ptr<double>();
  batch_.in_parallel([&](int64_t chunk, int64_t first, int64_t end) {
    reverse_tiles(first, end, seeds.const_data_ptr<double>(), gradients, sums + chunk * shared);
  });
  // In a fixed order, so that the bits do not depend on which thread finishes first.
  for (int64_t i = shared; i < batch_.chunks() * shared; ++i) sums[i % shared] += sums[i];
  return gradients;
}

}  // namespace odeon::compile
