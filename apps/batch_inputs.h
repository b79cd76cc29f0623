#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "odeon/core/episodes/episode_inputs.h"

namespace odeon {

/// The arguments of `forward` in docs/export.md. All but `times` may be left out.
struct BatchRequest {
  Tensor times;
  Tensor y0;
  std::map<std::string, Tensor> inputs;
  Tensor node;
};

/// What the rows of a request take from a run, and from the request in its place.
class BatchInputs {
 public:
  /// `episodes` are those of the run. A row takes what it is not given from its node's first.
  BatchInputs(std::shared_ptr<const System> system, std::shared_ptr<const Timeline> episodes);

  /// For each row, its episode of the run, with the request's times. Throws InputError for a wrong
  /// shape or name.
  Timeline rows_of(const BatchRequest& request) const;
  /// The inputs that vary along those rows. Its `fixed` is not theirs.
  EpisodeInputs varying(const BatchRequest& request, Timeline rows) const;
  /// `[rows, fixed columns]`
  Tensor fixed(const BatchRequest& request, const Timeline& rows) const;
  /// A table of fixed or fitted columns, with the values that the request sets.
  Tensor overridden(const BatchRequest& request, System::Home home, Tensor table) const;

 private:
  void check(const BatchRequest& request) const;
  void check_name(const std::string& name) const;
  std::vector<int64_t> nodes_of(const BatchRequest& request) const;

  std::shared_ptr<const System> system_;
  /// The same for any number of nodes, in which no two measured inputs share a column.
  std::shared_ptr<const System> of_rows_;
  std::shared_ptr<const Timeline> episodes_;
  std::map<int64_t, int64_t> first_episode_;  ///< By node.
  Tensor fixed_;                              ///< Of each of the run's episodes.
};

}  // namespace odeon
