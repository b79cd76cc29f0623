#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "odeon/core/data/records.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// Measurements: one sample for each time of a timeline.
struct Observations {
  std::vector<Observed> variables;
  std::shared_ptr<const Timeline> timeline;
  Tensor values;  ///< `[samples, variables]`, NaN where one is missing.
  std::vector<Role> roles;

  bool empty() const { return roles.empty(); }
  std::vector<std::string> names() const;

  /// The samples for which `keep(episode, sample)` holds, without the episodes that lose them all.
  Observations select(const std::function<bool(int64_t, int64_t)>& keep) const;
  Observations with(Role role) const;
  /// An episode with some of the samples.
  struct Piece {
    Episode episode;
    std::vector<int64_t> samples;
  };
  Piece piece(int64_t episode) const;
  Observations gather(const std::vector<Piece>& pieces) const;
};

/// The root mean square of each column of `errors`, without its NaNs.
std::vector<double> column_rms(const Tensor& errors);

}  // namespace odeon
