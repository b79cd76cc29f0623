#pragma once

#include <map>
#include <string>

#include "odeon/models/model.h"

namespace odeon {

/// The start of a problem's first episode, on which an exported model must repeat the library.
class ExportCheck {
 public:
  ExportCheck(const Problem& problem, Execution execution);

  /// `[T]`, from the start of the episode.
  Tensor times() const { return to_tensor(timeline_->times); }
  /// `[1, states]`
  Tensor initial_states(const Model& model) const;
  /// The samples of a column that shape the inputs over those times.
  Series samples_of(const Definition& input) const;
  /// The `inputs` of docs/export.md: `t` as `[K]`, and each column as `[1, K]`, with NaN where it
  /// has no sample.
  std::map<std::string, Tensor> inputs(const Model& model) const;

  /// The largest difference of `found`, `[T, columns]`, from the library's result, relative to the
  /// size of each column. Throws NumericalError if it is more than the solver's accuracy explains.
  double require_agreement(const Model& model, const Tensor& found) const;

 private:
  const Problem& problem_;
  Execution execution_;
  std::shared_ptr<Timeline> timeline_;
};

}  // namespace odeon
