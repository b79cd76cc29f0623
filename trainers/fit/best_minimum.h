#pragma once

#include "odeon/trainers/fit/data_fit.h"

namespace odeon {

/// The whole records behind a fit's target, which searches and segments are cut from.
struct WholeRecords {
  /// In a team, only some episodes of many.
  Observations observations;
  bool is_complete = true;
  Weighting weighting;
  std::shared_ptr<const FreeStarts> observed_starts;
};

/// The first minimisation. Warm-ups can lead astray, so if that ends poorly, it goes
/// again without them, and keeps the better. Tells whether it found a finite loss.
bool minimise_first(DataFit& fit);

struct SearchOutcome {
  int64_t starts = 1;
  /// Other values of the fitted columns that are almost as likely as the best.
  std::vector<Numbers> rivals;
};

/// Settles the noise and, while the residuals leave doubt, looks for a better minimum: from other
/// starts, and on segments. `start` is where the fit began.
SearchOutcome find_best_minimum(DataFit& fit, const WholeRecords& records,
                                const DataFit::Snapshot& start);

}  // namespace odeon
