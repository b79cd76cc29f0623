#pragma once

#include <memory>
#include <vector>

#include "odeon/core/compile/cpu/tile.h"
#include "odeon/core/compile/reversible.h"

namespace odeon::compile {

/// What one call leaves for the next, so that training neither tabulates nor allocates again.
struct PassCache {
  std::weak_ptr<const Schedule> schedule;
  std::vector<double> buffers;  ///< The values the tables were made from.
  Memory tables;
  Memory history;
};

/// Time is cut into segments whose tape fits in the processor's cache. A small problem keeps every
/// tape; a large one keeps only each segment's first state, and computes the segment again.
///
/// A pass that `scores` reverses each tile as soon as it has run, so only one tile's tape is alive
/// in each thread. It serves `score` alone, and any other pass all but that.
class Pass final : public ReversiblePass {
 public:
  Pass(Batch batch, std::shared_ptr<const Schedule> schedule, PassCache& cache,
       bool scores = false);

  Tensor forward(const Tensor& initial) override;
  PassGradients reverse(const Tensor& result_gradient) const override;
  std::pair<Scored, PassGradients> score(const Tensor& initial, const SquaredLoss& loss) const;

 private:
  class Cursor;
  class Reverser;

  void reserve_history(const std::vector<int64_t>& steps, PassCache& cache);
  void forward_tile(Cursor& cursor, const Tensor& initial, double* results) const;
  /// Calls `prepare` with each tile in turn, and then reverses that tile.
  PassGradients reverse_tiles(const double* seeds,
                              const std::function<void(Cursor&)>& prepare) const;

  Batch batch_;
  const Kernel& kernel_;
  std::shared_ptr<const Schedule> schedule_;
  bool scores_;
  int64_t segment_steps_;
  int64_t own_table_bytes_ = 0;
  bool keeps_tapes_ = false;
  bool tables_are_filled_ = false;
  std::vector<int64_t> table_offsets_{0};
  std::vector<int64_t> history_offsets_{0};  ///< By tile or, if it scores, by thread.
  Memory tables_;
  Memory history_;
};

}  // namespace odeon::compile
