#pragma once

#include <string>
#include <vector>

#include "odeon/core/system/definitions.h"

namespace odeon {

/// Evaluates definitions once, on made-up values, so that a size that does not fit is found here
/// and not in a solver. It gives each its size, and each formula its counts and matrices.
class Sizing {
 public:
  static constexpr int64_t kBatch = 2;

  /// Settles the definitions for which `wanted` holds. Those that they need must be among them.
  Sizing(Definitions& definitions, const std::vector<bool>& wanted);

  /// For each definition that was wanted, `[kBatch, size]`.
  const std::vector<Tensor>& values() const { return values_; }
  /// For formulas outside the definitions. It refers to this object.
  Shapes shapes();
  /// The parameters that counts, indices and shifts have read so far, directly or not.
  std::vector<std::string> counted() const;

 private:
  Tensor formula_value(Definition& definition, const Formula& formula);
  Tensor constant(const std::string& name);

  Definitions& definitions_;
  std::vector<Tensor> values_;
  std::vector<std::string> counted_;
};

/// The module's states, then those of `options.algebraic`, each with its size.
PhysicsInfo sized_info(const SystemOptions& options);

}  // namespace odeon
