#include "odeon/core/compile/cpu/pass.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace odeon::compile {
namespace {

constexpr int64_t kSegmentBytes = 192 << 10;
constexpr int64_t kLongestSegment = 256;
constexpr int64_t kMostCheckpointBytes = 64 << 20;

constexpr int64_t kMostTableBytes = 512 << 20;
/// Where tables are not kept, a thread still holds one this small, for the next tile to use again.
constexpr int64_t kMostOwnTableBytes = 1 << 20;
/// Sums in float32 move to float64 this often, before rounding adds up.
constexpr int64_t kStepsPerSum = 256;

/// Tapes that fall out of the last level of cache are slower to read than to compute again.
int64_t most_tape_bytes() {
  static const auto bytes = std::max<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 16 << 20) * 6 / 10;
  return bytes;
}

/// As many as fit in the processor's cache. Where their checkpoints would fill the memory, segments
/// grow until one's tape is as large as all checkpoints, so that memory follows the root of the
/// steps.
int64_t steps_of_a_segment(const Kernel& kernel, int64_t steps) {
  const auto fitting =
      std::max<int64_t>(1, std::min({kSegmentBytes / kernel.step_bytes(), kLongestSegment, steps}));
  const auto state_bytes = steps * kernel.state_bytes();
  if (kernel.layout.shape.variant != Variant::Gradient ||
      state_bytes / fitting <= kMostCheckpointBytes)
    return fitting;
  return std::max(fitting, static_cast<int64_t>(std::sqrt(state_bytes / kernel.step_bytes())));
}

}  // namespace

/// Points a tile at the memory of one segment after another.
class Pass::Cursor {
 public:
  Cursor(const Pass& pass, int64_t chunk)
      : tile(pass.batch_, pass.segment_steps_),
        pass_(pass),
        chunk_(chunk),
        own_table_(pass.own_table_bytes_, false) {}

  void select(int64_t number) {
    tile.select(number);
    number_ = number;
    steps_ = pass_.batch_.steps(*pass_.schedule_, number);
    repeats_ = own_table_.size() > 0 && tile.repeats_table(*pass_.schedule_);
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
    if (own_table_.size() > 0) tile.abi.table = own_table_.data() + first * kernel.table_bytes();
    if (needs_table && !repeats_) tile.tabulate(*pass_.schedule_, first);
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
  std::byte* history() const {
    return pass_.history_.data() + pass_.history_offsets_[pass_.scores_ ? chunk_ : number_];
  }

  const Pass& pass_;
  int64_t chunk_;
  Memory own_table_;
  bool repeats_ = false;
  int64_t number_ = 0;
  int64_t steps_ = 0;
};

/// One thread's reverse runs, which add to its own sums of the weights' gradients.
class Pass::Reverser {
 public:
  Reverser(const Pass& pass, Cursor& cursor, const PassGradients& gradients, double* sums)
      : pass_(pass),
        kernel_(pass.kernel_),
        cursor_(cursor),
        tile_(cursor.tile),
        gradients_(gradients),
        sums_(sums),
        tape_(pass.keeps_tapes_ ? 0 : pass.segment_steps_ * kernel_.tape_bytes, false),
        states_((pass.segment_steps_ + 1) * kernel_.state_bytes()),
        fitted_(kernel_.layout.fitted_columns * kernel_.column_bytes()),
        weights_(kernel_.layout.weight_gradients * kernel_.real_bytes()) {
    tile_.abi.state_gradients = states_.data();
    tile_.abi.fitted_gradient = fitted_.data();
    tile_.abi.weight_gradient = weights_.data();
  }

  /// Reverses the cursor's tile.
  void run(const double* seeds) {
    const auto state_bytes = kernel_.state_bytes();
    const Reals of_states(kernel_, states_.data());
    std::memset(states_.data(), 0, state_bytes);
    for (auto segment = cursor_.segments() - 1; segment >= 0; --segment) {
      cursor_.enter(segment, pass_.tables_.data() == nullptr);
      if (!pass_.keeps_tapes_) {
        tile_.abi.tape = tape_.data();
        std::memcpy(tile_.abi.states, cursor_.checkpoint(segment), state_bytes);
        kernel_.forward(&tile_.abi);
      }
      std::memmove(states_.data() + tile_.abi.steps * state_bytes, states_.data(), state_bytes);
      std::memset(states_.data(), 0, tile_.abi.steps * state_bytes);
      cursor_.for_results([&](int64_t state, int64_t result) {
        of_states.set(state, of_states[state] + seeds[result]);
      });
      kernel_.reverse(&tile_.abi);
      sum_fitted();
      unsummed_steps_ += tile_.abi.steps;
      if (unsummed_steps_ >= kStepsPerSum) sum_weights();
    }
    const auto carried = kernel_.plan.columns.carry;
    auto* initial = gradients_.initial.data_ptr<double>() + tile_.first_trajectory() * carried;
    for (int64_t i = 0; i < tile_.rows() * carried; ++i)
      initial[i] = of_states[tile_.at(0, i % carried, i / carried)];
  }

  void sum_weights() {
    const Reals of_weights(kernel_, weights_.data());
    for (const auto& link : kernel_.layout.gradient_links)
      sums_[link.shared] += of_weights[link.packed];
    std::memset(weights_.data(), 0, weights_.size());
    unsummed_steps_ = 0;
  }

 private:
  void sum_fitted() {
    const Reals of_fitted(kernel_, fitted_.data());
    const auto own_columns = kernel_.plan.columns.fitted;
    auto* own = gradients_.fitted.data_ptr<double>() + tile_.first_trajectory() * own_columns;
    for (int64_t row = 0; row < tile_.rows(); ++row, own += own_columns) {
      for (int64_t i = 0; i < kernel_.layout.fitted_columns; ++i)
        (i < own_columns ? own[i] : sums_[kernel_.plan.weight_elements[i - own_columns]]) +=
            of_fitted[i * kernel_.layout.lanes + row];
    }
    std::memset(fitted_.data(), 0, fitted_.size());
  }

  const Pass& pass_;
  const Kernel& kernel_;
  Cursor& cursor_;
  Tile& tile_;
  const PassGradients& gradients_;
  double* sums_;
  Memory tape_, states_, fitted_, weights_;
  int64_t unsummed_steps_ = 0;
};

Pass::Pass(Batch batch, std::shared_ptr<const Schedule> schedule, PassCache& cache, bool scores)
    : batch_(std::move(batch)),
      kernel_(*batch_.kernel),
      schedule_(std::move(schedule)),
      scores_(scores),
      segment_steps_(steps_of_a_segment(kernel_, std::ranges::max(schedule_->steps))) {
  const bool reversible = kernel_.layout.shape.variant == Variant::Gradient;
  std::vector<int64_t> steps;
  for (int64_t tile = 0; tile < batch_.tiles(); ++tile)
    table_offsets_.push_back(table_offsets_.back() +
                             steps.emplace_back(batch_.steps(*schedule_, tile)) *
                                 kernel_.table_bytes());
  if (reversible) reserve_history(steps, cache);

  const std::vector buffers(batch_.shared.begin() + batch_.weight_count, batch_.shared.end());
  const bool repeated = cache.schedule.lock() == schedule_ && cache.buffers == buffers;
  tables_are_filled_ = repeated && cache.tables.data() != nullptr;
  if (!tables_are_filled_) {
    const bool worth_keeping = (reversible || repeated) && table_offsets_.back() <= kMostTableBytes;
    cache.tables = worth_keeping ? Memory(table_offsets_.back(), false) : Memory();
  }
  cache.schedule = schedule_;
  cache.buffers = buffers;
  tables_ = cache.tables;
  const auto longest_table = std::ranges::max(steps) * kernel_.table_bytes();
  if (tables_.data() == nullptr && !schedule_->signal_twins.empty() &&
      longest_table <= kMostOwnTableBytes)
    own_table_bytes_ = longest_table;
}

void Pass::reserve_history(const std::vector<int64_t>& steps, PassCache& cache) {
  const auto kept = scores_ ? std::vector(batch_.chunks(), std::ranges::max(steps)) : steps;
  keeps_tapes_ =
      std::reduce(kept.begin(), kept.end()) * (kernel_.tape_bytes + kernel_.state_bytes()) <=
      most_tape_bytes();
  for (const auto count : kept) {
    const auto vector = kernel_.layout.shape.vector_bytes;
    const auto tapes = (count * kernel_.tape_bytes + vector - 1) / vector * vector;
    history_offsets_.push_back(history_offsets_.back() +
                               (keeps_tapes_
                                    ? Cursor::tape_offset(kernel_, count) + tapes
                                    : (count / segment_steps_ + 1) * kernel_.state_bytes()));
  }
  if (cache.history.is_shared() || cache.history.size() < history_offsets_.back())
    cache.history = Memory(history_offsets_.back(), false);
  history_ = cache.history;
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
  auto* values = results.data_ptr<double>();
  const auto start = initial.contiguous();
  batch_.in_parallel([&](int64_t chunk, int64_t first, int64_t end) {
    Cursor cursor(*this, chunk);
    for (auto tile = first; tile < end; ++tile) {
      cursor.select(tile);
      forward_tile(cursor, start, values);
    }
  });
  return results;
}

std::pair<Scored, PassGradients> Pass::score(const Tensor& initial, const SquaredLoss& loss) const {
  const auto outputs = kernel_.layout.outputs;
  const auto results = at::empty({std::ssize(schedule_->result_steps), outputs}, at::kDouble);
  const auto result_gradient = at::empty_like(results);
  auto* values = results.data_ptr<double>();
  auto* seeds = result_gradient.data_ptr<double>();
  const auto* targets = loss.targets.const_data_ptr<double>();
  const auto* weights = loss.weights.const_data_ptr<double>();
  const auto start = initial.contiguous();
  std::vector<double> by_tile(batch_.tiles());
  const auto gradients = reverse_tiles(seeds, [&](Cursor& cursor) {
    forward_tile(cursor, start, values);
    const auto first_trajectory = cursor.tile.first_trajectory();
    const auto* first_result = schedule_->first_result.data() + first_trajectory;
    double sum = 0;
    for (auto i = first_result[0] * outputs; i < first_result[cursor.tile.rows()] * outputs; ++i) {
      const double term = (values[i] - targets[i]) * weights[i];
      sum += term * term;
      seeds[i] = 2 * term * weights[i];
    }
    by_tile[first_trajectory / kernel_.layout.shape.rows] = sum;
  });
  const double total = std::accumulate(by_tile.begin(), by_tile.end(), 0.0);
  return {{results, at::scalar_tensor(total, at::kDouble)}, gradients};
}

PassGradients Pass::reverse_tiles(const double* seeds,
                                  const std::function<void(Cursor&)>& prepare) const {
  const auto shared = std::ssize(batch_.shared);
  PassGradients gradients{
      at::empty({schedule_->trajectories(), kernel_.plan.columns.carry}, at::kDouble),
      at::zeros_like(batch_.fitted), at::zeros({batch_.chunks() * shared}, at::kDouble)};
  auto* sums = gradients.weights.data_ptr<double>();
  batch_.in_parallel([&](int64_t chunk, int64_t first, int64_t end) {
    Cursor cursor(*this, chunk);
    Reverser reverser(*this, cursor, gradients, sums + chunk * shared);
    for (auto tile = first; tile < end; ++tile) {
      cursor.select(tile);
      prepare(cursor);
      reverser.run(seeds);
    }
    reverser.sum_weights();
  });
  // In a fixed order, so that the bits do not depend on which thread finishes first.
  for (int64_t chunk = 1; chunk < batch_.chunks(); ++chunk)
    std::transform(sums, sums + shared, sums + chunk * shared, sums, std::plus());
  return gradients;
}

PassGradients Pass::reverse(const Tensor& result_gradient) const {
  const auto seeds = result_gradient.contiguous();
  return reverse_tiles(seeds.const_data_ptr<double>(), [](Cursor&) {});
}

}  // namespace odeon::compile
