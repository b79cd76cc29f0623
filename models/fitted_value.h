#pragma once

#include <torch/nn/module.h>

#include <string>
#include <vector>

#include "odeon/core/data/episodes.h"
#include "odeon/core/system/definitions.h"

namespace odeon {

/// A `fit` binding. The optimiser moves `raw`, which is 0 at the start, has no bounds, and changes
/// the value by about its own size per unit.
class FittedValue : public torch::nn::Module {
 public:
  /// `all` has every episode that the value will be asked for.
  FittedValue(const Definition& definition, const Timeline& all);

  /// `[rows, size]`
  Tensor value() const;
  /// What it would be with `free` in place of `raw`, which may have any number of rows.
  Tensor value_at(const Tensor& free) const { return transform(free); }
  /// The derivative of each element of the value along its element of `raw`.
  Tensor slope() const { return slope_at(raw); }
  Tensor slope_at(const Tensor& free) const;
  /// The `raw` that gives the values which `other_raw` stands for in a fit with another start and
  /// other bounds. A value outside this fit's bounds moves a tenth of the way from the bound to the
  /// start, with a warning.
  Tensor raw_from(const Tensor& other_raw, const Tensor& other_start,
                  const Tensor& other_bounds) const;
  /// For each episode, its row.
  Tensor rows_of(const Timeline& timeline) const;

  const Definition& definition() const { return definition_; }
  /// What each row belongs to: a node, an episode, or nothing.
  const std::vector<std::string>& row_names() const { return row_names_; }

  Tensor raw;

 private:
  Tensor transform(const Tensor& free) const;

  Definition definition_;
  std::vector<std::string> row_names_;
  Tensor start_;
  Tensor bounds_;
  mutable std::vector<double> read_bounds_;
  mutable int64_t read_version_ = -1;
};

}  // namespace odeon
