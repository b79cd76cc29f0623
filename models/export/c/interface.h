#pragma once

#include <string>
#include <vector>

#include "odeon/models/model.h"

namespace odeon::c_export {

/// What the user of the C files can name, and where the system keeps it.
struct Interface {
  /// Throws InputError for bindings that no export can carry.
  explicit Interface(const Problem& problem);

  struct Entry {
    std::string name;
    std::string unit;
  };
  std::vector<Entry> states, outputs, inputs, parameters, nodes;

  /// The first of each node, which stands for the node.
  std::shared_ptr<const Timeline> episodes;
  /// For each `column` binding, the input that feeds it. A cubic one takes its slope from the next.
  std::vector<std::pair<const Definition*, int>> columns;
  /// Among the fitted and then the fixed columns: each parameter, and for each state, the start
  /// that formulas read as `initial(y)`, or -1.
  std::vector<int> parameter_places, start_places;

  /// For the header: the indices by name, and the counts.
  std::string index_declarations() const;
  /// For the source: the names as text.
  std::string name_definitions() const;

 private:
  void add_inputs(const System& system);
  void add_parameters(const System& system);
  void add_starts(const System& system);
  /// With the word for each in C.
  std::vector<std::pair<std::string, const std::vector<Entry>*>> lists() const;
};

}  // namespace odeon::c_export
