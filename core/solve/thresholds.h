#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon {

/// A surface on which a formula jumps: that of comparisons and `sign`, or the stairs of a `floor`
/// or a remainder.
struct Threshold {
  compile::Id guard;  ///< It is zero on the surface. For stairs, it is whole there.
  bool is_stairs;
  bool has_own_value = false;  ///< A formula tests with `==` whether the state is on it.
};

/// The jumps of a traced function that the solver must locate while it runs.
///
/// All instructions that jump on one surface share a threshold, however they are written. Left out
/// are those that only bend, as in `where(y > 0, y, 0)`, and those inside a network's layers.
class Thresholds {
 public:
  /// `is_watched(id)` tells whether the jump of that instruction needs locating.
  Thresholds(compile::Graph& graph, std::span<const compile::Id> results,
             const std::function<bool(compile::Id)>& is_watched);

  /// Earlier ones may be part of the guards of later ones.
  const std::vector<Threshold>& all() const { return thresholds_; }

  /// What stands in for the jumps. For threshold i, `sides[i]` is the sign of its guard. That of
  /// stairs counts from the whole number `levels[i]`.
  struct Frozen {
    std::vector<compile::Id> sides;
    std::vector<compile::Id> levels;
    /// If set: where it holds, a root of a negative number is 0. A step runs on past a threshold or
    /// a limit before it is cut back, and would otherwise end in NaN there.
    std::optional<compile::Id> is_past;
  };
  /// `results` as functions that are continuous across all thresholds.
  std::vector<compile::Id> freeze(std::span<const compile::Id> results, const Frozen& frozen) const;

 private:
  struct Use {
    size_t threshold;
    double orientation;  ///< -1 if the instruction compares the negative of the guard.
  };

  using Surface = std::pair<bool, std::map<compile::Id, double>>;

  /// The same for all ways of writing it, and the guard's orientation.
  std::pair<Surface, double> surface_of(compile::Id guard, bool is_stairs) const;
  void add(compile::Id id);
  void add_equality(compile::Id id);
  compile::Id frozen_jump(compile::Id id, const std::vector<compile::Id>& rewritten,
                          const Frozen& frozen) const;

  compile::Graph& graph_;
  std::vector<Threshold> thresholds_;
  std::map<Surface, Use> surfaces_;
  std::map<compile::Id, Use> uses_;
  std::map<compile::Id, compile::Id> bends_;  ///< From a continuous Select to its comparison.
};

/// For each table that `results` read at one of the `moving` inputs, the number of the piece that
/// they read. In a very long table, several pieces count as one.
std::vector<compile::Id> find_table_pieces(compile::Graph& graph,
                                           std::span<const compile::Id> results,
                                           std::set<compile::Id> moving);

/// The values at whose zeros `results` bend: those of `abs`, `min`, `max` and any comparison that
/// is left. Only those count that read one of the `moving` inputs.
std::vector<compile::Id> find_bends(compile::Graph& graph, std::span<const compile::Id> results,
                                    std::set<compile::Id> moving);

/// A value as a weighted sum of instructions that are no sums themselves. The key -1 stands for 1.
std::map<compile::Id, double> linear_form(const compile::Graph& graph, compile::Id value);

}  // namespace odeon
