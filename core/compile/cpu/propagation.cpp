#include "odeon/core/compile/cpu/propagation.h"

#include <array>
#include <cstring>

namespace odeon::compile {
namespace {

class ByOutputs final : public Propagation {
 public:
  ByOutputs(const Batch& batch, Tile& tile)
      : kernel_(*batch.kernel),
        layout_(kernel_.layout),
        tile_(tile),
        links_(layout_.sensitivity_links(kernel_.plan, batch.weight_count)) {
    for (auto& memory : memories_)
      memory = Memory(offset(layout_.shape.rows, 0) * kernel_.real_bytes());
  }

  void start() override {
    std::memset(memories_[0].data(), 0, memories_[0].size());
    const Reals sensitivities(kernel_, memories_[0].data());
    for (int64_t row = 0; row < layout_.shape.rows; ++row) {
      for (int64_t i = 0; i < kernel_.plan.columns.carry; ++i)
        sensitivities.set(offset(row, i) + layout_.first_carry_column() + i, 1);
    }
  }

  void take_step() override {
    tile_.abi.sensitivities = memories_[0].data();
    tile_.abi.next_sensitivities = memories_[1].data();
    kernel_.forward(&tile_.abi);
    std::swap(memories_[0], memories_[1]);
  }

  void read(int64_t row, double* jacobian, int64_t columns) const override {
    const Reals sensitivities(kernel_, memories_[0].data());
    for (int64_t output = 0; output < layout_.outputs; ++output, jacobian += columns) {
      const auto first = offset(row, output);
      for (const auto& link : links_) jacobian[link.shared] += sensitivities[first + link.packed];
    }
  }

 private:
  int64_t offset(int64_t row, int64_t state) const {
    return (row * layout_.state_columns + state) * layout_.sensitivity_columns;
  }

  const Kernel& kernel_;
  const KernelLayout& layout_;
  Tile& tile_;
  std::vector<KernelLayout::Link> links_;
  std::array<Memory, 2> memories_;
};

class ByUnknowns final : public Propagation {
 public:
  ByUnknowns(const Batch& batch, Tile& tile, const Tensor& of_initial)
      : kernel_(*batch.kernel),
        tile_(tile),
        of_initial_(of_initial),
        carry_(kernel_.plan.columns.carry),
        unknowns_(batch.weight_count + kernel_.plan.columns.fitted),
        first_weight_change_(carry_ + kernel_.layout.fitted_columns),
        direction_(first_weight_change_ + kernel_.layout.weights + kOverreadBytes / 8) {
    for (const auto& [shared, packed] : kernel_.layout.weight_links) {
      if (shared < batch.weight_count)
        unknowns_[shared].ones.push_back(first_weight_change_ + packed);
    }
    for (int64_t i = 0; i < kernel_.plan.columns.fitted; ++i)
      unknowns_[batch.weight_count + i].ones.push_back(carry_ + i);
    for (auto column = kernel_.plan.columns.fitted;
         const auto shared : kernel_.plan.weight_elements)
      unknowns_[shared].ones.push_back(carry_ + column++);
  }

  void start() override {
    const auto given = of_initial_.accessor<double, 3>()[tile_.first_trajectory()];
    for (auto column = of_initial_.size(2) - std::ssize(unknowns_); auto& unknown : unknowns_) {
      unknown.changes.assign(kernel_.layout.state_columns, 0);
      for (int64_t i = 0; i < carry_ && column >= 0; ++i) unknown.changes[i] = given[i][column];
      ++column;
    }
  }

  void take_step() override {
    auto& abi = tile_.abi;
    kernel_.forward(&abi);
    abi.sensitivities = direction_.data();
    abi.weight_changes = direction_.data() + first_weight_change_;
    for (auto& [ones, changes] : unknowns_) {
      std::copy_n(changes.begin(), carry_, direction_.begin());
      for (const auto position : ones) direction_[position] = 1;
      abi.next_sensitivities = changes.data();
      kernel_.tangent(&abi);
      for (const auto position : ones) direction_[position] = 0;
    }
  }

  void read(int64_t /*row*/, double* jacobian, int64_t /*columns*/) const override {
    for (int64_t output = 0; output < kernel_.layout.outputs; ++output) {
      for (const auto& unknown : unknowns_) *jacobian++ += unknown.changes[output];
    }
  }

 private:
  struct Unknown {
    std::vector<int64_t> ones;    ///< Where it lies in a direction.
    std::vector<double> changes;  ///< Of the carry.
  };

  const Kernel& kernel_;
  Tile& tile_;
  const Tensor& of_initial_;
  int64_t carry_;
  std::vector<Unknown> unknowns_;
  int64_t first_weight_change_;
  std::vector<double> direction_;  ///< For the carry, the fitted columns and the layers' weights.
};

}  // namespace

std::unique_ptr<Propagation> propagation_by_outputs(const Batch& batch, Tile& tile) {
  return std::make_unique<ByOutputs>(batch, tile);
}

std::unique_ptr<Propagation> propagation_by_unknowns(const Batch& batch, Tile& tile,
                                                     const Tensor& of_initial) {
  return std::make_unique<ByUnknowns>(batch, tile, of_initial);
}

}  // namespace odeon::compile
