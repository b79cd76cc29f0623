// What the host passes to a GPU kernel. This text is part of every kernel, so it includes nothing.
#ifndef ODEON_GPU_ABI
#define ODEON_GPU_ABI

constexpr int kOdeonBlock = 64;  ///< Threads in a block; each takes one trajectory.
constexpr int kOdeonTables = 3;  ///< The most that a program may have.
constexpr int kOdeonLogs = 4;

/// All pointers are to device memory. N is the number of trajectories.
struct OdeonLaunch {
  long trajectories;
  long signal_sets;
  long step;  ///< The one that a Jacobian kernel takes.

  const long* steps;       ///< [N]
  const long* signal_set;  ///< [N]
  const double* signals;   ///< [steps][signal columns][signal sets]
  const long* first_result;
  const int* result_steps;
  const double* fixed;    ///< [N][own fixed columns]
  const double* fitted;   ///< [N][own fitted columns]
  const double* initial;  ///< [N][carry columns]
  const double* scalars;  ///< The other fitted columns, then the other fixed ones.
  const void* weights;

  const bool* table_is_filled;  ///< Null for no.
  void* table;                  ///< [steps][table columns][N]; null to compute it every time.
  void* states;                 ///< [steps][carry columns][N], before each step; null to keep none.
  double* results;              ///< [results][outputs]

  const double* seeds;       ///< Like `results`.
  double* initial_gradient;  ///< Like `initial`.
  double* fitted_gradient;   ///< [N][fitted columns]
  double* weight_gradient;   ///< [blocks][weight gradients], zero at the start.
  double* jacobian;          ///< [outputs][sensitivity columns][N], zero at the start.

  const double* tables[kOdeonTables];  // NOLINT(modernize-avoid-c-arrays)
  double* logs[kOdeonLogs];            // NOLINT(modernize-avoid-c-arrays): null to count only.
  long* log_positions;                 ///< [logs][N]: where each thread's next entry goes.
};

#endif
