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
class Pass final : public ReversiblePass {
 public:
  Pass(Batch batch, std::shared_ptr<const Schedule> schedule, PassCache& cache);

  Tensor forward(const Tensor& initial) override;
  PassGradients reverse(const Tensor& result_gradient) const override;

 private:
  class Cursor;

  void forward_tile(Cursor& cursor, const Tensor& initial, double* results) const;
  void reverse_tiles(int64_t first_tile, int64_t end_tile, const double* seeds,
                     const PassGradients& gradients, double* parameter_gradient) const;

  Batch batch_;
  const Kernel& kernel_;
  std::shared_ptr<const Schedule> schedule_;
  int64_t segment_steps_;
  bool keeps_tapes_ = false;
  bool tables_are_filled_ = false;
  std::vector<int64_t> table_offsets_{0};
  std::vector<int64_t> history_offsets_{0};
  Memory tables_;
  Memory history_;
};

}  // namespace odeon::compile
