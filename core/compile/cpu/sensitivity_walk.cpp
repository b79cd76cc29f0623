#include "odeon/core/compile/cpu/sensitivity_walk.h"

#include <cstring>

#include "odeon/core/compile/cpu/propagation.h"

namespace odeon::compile {
namespace {

constexpr size_t kBlockElements = 1 << 19;

/// One thread's way through its tiles, which pauses whenever its block is full.
class Walk {
 public:
  Walk(const Batch& batch, const Tensor& initial, const Tensor& of_initial,
       const Schedule& schedule, int64_t first_tile, int64_t end_tile)
      : batch_(batch),
        kernel_(*batch.kernel),
        layout_(kernel_.layout),
        initial_(initial),
        schedule_(schedule),
        tile_(batch, 1),
        number_(first_tile),
        end_(end_tile),
        columns_(batch.weight_count + kernel_.plan.columns.fitted +
                 (of_initial.defined() ? 0 : kernel_.plan.columns.carry)),
        propagation_(of_initial.defined() ? propagation_by_unknowns(batch, tile_, of_initial)
                                          : propagation_by_outputs(batch, tile_)) {}

  bool finished() const { return number_ == end_; }

  void fill_block() {
    results_.clear();
    values_.clear();
    jacobian_.clear();
    while (!finished() && jacobian_.size() < kBlockElements) {
      step_ == 0 ? start_tile() : take_step();
      tile_.for_results(schedule_, step_, step_,
                        [&](int64_t row, int64_t result, int64_t) { append(row, result); });
      if (++step_ > steps_) {
        step_ = 0;
        ++number_;
      }
    }
  }

  void hand_over(const SensitivityConsumer& consumer) {
    const auto count = std::ssize(results_);
    if (count == 0) return;
    consumer({to_indices(results_), to_tensor(values_, {count, layout_.outputs}),
              at::from_blob(jacobian_.data(), {count, layout_.outputs, columns_}, at::kDouble)});
  }

 private:
  void start_tile() {
    tile_.select(number_);
    tile_.load_carry(initial_);
    steps_ = batch_.steps(schedule_, number_);
    propagation_->start();
  }

  void take_step() {
    tile_.tabulate(schedule_, step_ - 1);
    propagation_->take_step();
    auto* states = static_cast<std::byte*>(tile_.abi.states);
    std::memcpy(states, states + kernel_.state_bytes(), kernel_.state_bytes());
  }

  void append(int64_t row, int64_t result) {
    const Reals states(kernel_, tile_.abi.states);
    results_.push_back(result);
    for (int64_t output = 0; output < layout_.outputs; ++output)
      values_.push_back(states[tile_.at(0, output, row)]);
    const auto before = jacobian_.size();
    jacobian_.resize(before + layout_.outputs * columns_);
    propagation_->read(row, jacobian_.data() + before, columns_);
  }

  const Batch& batch_;
  const Kernel& kernel_;
  const KernelLayout& layout_;
  const Tensor& initial_;
  const Schedule& schedule_;
  Tile tile_;
  int64_t number_;
  int64_t end_;
  int64_t columns_;
  int64_t step_ = 0;
  int64_t steps_ = 0;
  std::unique_ptr<Propagation> propagation_;
  std::vector<int64_t> results_;
  std::vector<double> values_;
  std::vector<double> jacobian_;
};

}  // namespace

void walk_sensitivities(const Batch& batch, const Tensor& initial, const Tensor& of_initial,
                        const Schedule& schedule, const SensitivityConsumer& consumer) {
  const auto start = initial.contiguous();
  std::vector<std::unique_ptr<Walk>> walks(batch.chunks());
  for (bool finished = false; !finished;) {
    batch.in_parallel([&](int64_t chunk, int64_t first, int64_t end) {
      if (!walks[chunk])
        walks[chunk] = std::make_unique<Walk>(batch, start, of_initial, schedule, first, end);
      walks[chunk]->fill_block();
    });
    finished = true;
    for (const auto& walk : walks) {
      walk->hand_over(consumer);
      finished = finished && walk->finished();
    }
  }
}

}  // namespace odeon::compile
