#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

#include "odeon/core/compile/kernel_plan.h"

namespace odeon::compile {

/// A Jacobian is found in reverse mode, or by a Tangent kernel in forward mode.
enum class Variant : uint8_t { Values, Gradient, Jacobian, Program, Tangent };

struct KernelShape {
  Variant variant = Variant::Values;
  bool single_precision = false;
  int vector_bytes = 16;
  int rows = 1;  ///< Trajectories that advance together, as one tile.
  bool on_gpu = false;

  DerivativeMode derivatives() const {
    if (variant == Variant::Tangent) return DerivativeMode::Forward;
    const bool reverses = variant == Variant::Gradient || variant == Variant::Jacobian;
    return reverses ? DerivativeMode::Reverse : DerivativeMode::None;
  }
  auto operator<=>(const KernelShape&) const = default;
};

/// The shape that suits this processor and this many trajectories.
KernelShape choose_shape(Variant variant, bool single_precision, int64_t trajectories,
                         const Trace& trace);

/// One thread takes one trajectory, and reads weights 16 bytes at a time.
inline KernelShape gpu_shape(Variant variant, bool single_precision) {
  return {variant, single_precision, 16, 1, true};
}

/// Values of at least this width are vectorised across their units, narrower ones across rows.
constexpr int kNarrowest = 5;

/// Where everything lies in a kernel's memory. The emitter and the host both read this.
struct KernelLayout {
  KernelLayout(const KernelPlan& plan, const KernelShape& kernel_shape);

  /// One matrix, or a bias as a matrix of one column. Rows are padded to whole vectors.
  struct Matrix {
    int64_t by_input;
    int64_t by_output;
    int64_t gradient;
    bool gradient_by_output;
  };
  /// Element `shared` of the shared tensors lies at `packed`.
  struct Link {
    int64_t shared;
    int64_t packed;
  };

  int64_t padded(int64_t count) const { return (count + width - 1) / width * width; }

  /// From the sensitivity columns to those of `Sensitivities::jacobian`.
  std::vector<Link> sensitivity_links(const KernelPlan& plan, int64_t weight_count) const;
  int64_t first_carry_column() const { return weight_gradients + fitted_columns; }

  KernelShape shape;
  int64_t width;  ///< Elements in a vector.
  int64_t lanes;  ///< Rows, padded; for arrays, 1.
  int64_t outputs;
  int64_t state_columns;
  int64_t fitted_columns;
  int64_t weights = 0;  ///< They begin with zeros, the bias of a layer that has none.
  int64_t weight_gradients = 0;
  int64_t sensitivity_columns = 0;  ///< Weight gradients, fitted columns, then the first carry.
  std::map<int64_t, Matrix> matrices;
  std::vector<Link> weight_links;
  std::vector<Link> gradient_links;

 private:
  void add_matrix(int64_t offset, int64_t rows, int64_t columns);
};

}  // namespace odeon::compile
