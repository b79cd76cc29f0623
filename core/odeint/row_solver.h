#pragma once

#include <mutex>
#include <variant>

#include "odeon/core/compile/ports.h"
#include "odeon/core/odeint/row_tape.h"
#include "odeon/core/solve/ode_solver.h"

namespace odeon::odeint {

/// Where the compiled solver finds a capture.
struct CaptureSource {
  enum class Kind : uint8_t {
    Constant,  ///< A number, in the kernel's text.
    Shared,    ///< Among the weights or the buffers.
    Columns,   ///< Among each row's fitted or fixed columns.
  };
  Kind kind;
  double constant = 0;
  auto operator<=>(const CaptureSource&) const = default;
};

/// The compiled solver for one tape of a row, and one choice of method and tolerances.
class RowSolver {
 public:
  RowSolver(Tape tape, std::vector<CaptureSource> sources, const Options& options);
  RowSolver(const RowSolver&) = delete;
  RowSolver& operator=(const RowSolver&) = delete;
  ~RowSolver() = default;

  /// Float64 `[times, rows, states]` from float64 `[rows, states]`, for rising times. `captured` is
  /// that of the whole batch. Throws Unsupported if there can be no kernel.
  ///
  /// Autograd reaches `initial`, and for each capture the tensor that `leaves` then holds. It does
  /// so once, and while `mutex` is held, as it must be for this call.
  Tensor solve(const Tensor& initial, const Tensor& times, const Options& options,
               const Parts& captured, Parts& leaves);

  std::mutex mutex;

 private:
  Tensor rate(const Point& at) const;

  Tape tape_;
  std::vector<CaptureSource> sources_;
  Parts stores_;  ///< For each capture that is constant or shared, what the solver reads.
  std::vector<Port> ports_;                              ///< For each of the others.
  std::variant<std::monostate, Scan, OdeSolver> steps_;  ///< Fixed ones, or adaptive ones.
};

}  // namespace odeon::odeint
