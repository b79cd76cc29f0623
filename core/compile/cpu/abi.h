#pragma once

// What the host passes to a CPU kernel. This text is part of every kernel, so it includes nothing.

/// A run of steps for one tile of trajectories. A column holds one value per lane.
struct OdeonTile {
  const double* raw_fixed;    ///< [fixed columns]
  const double* raw_signals;  ///< [steps][signal columns]
  void* fixed;                ///< What `prepare` makes of those two, in the kernel's precision.
  void* table;
  const void* weights;
  const void* fitted;
  void* states;           ///< [steps + 1][state columns]; the first row is the starting carry.
  void* tape;             ///< What the reverse pass needs of each step; null to keep nothing.
  void* state_gradients;  ///< Like `states`. The reverse pass adds to all three gradients.
  void* fitted_gradient;
  void* weight_gradient;
  const void* sensitivities;  ///< [rows][state columns][sensitivity columns], before a step.
  void* next_sensitivities;
  long steps;

  // Only for arrays:
  const double* constants;
  const int* runs;
  const void* weight_changes;  ///< Like `weights`, for a tangent.
  /// Replaces `x` by its product with the inverse of a sparse matrix.
  void (*solve)(void* solvers, int pattern, const double* entries, double* x, bool transposed);
  void* solvers;
};

/// A run of a program for one tile.
struct OdeonProgram {
  const OdeonTile* tile;
  long rows;  ///< Those that hold a trajectory of their own.
  const double* const* tables;
  void (*append)(void* logs, int log, int row, const double* entry, int columns);
  void* logs;
};
