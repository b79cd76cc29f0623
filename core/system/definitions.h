#pragma once

#include <map>
#include <string>
#include <vector>

#include "odeon/core/system/system_options.h"

namespace odeon {

/// A named value of a system. Those that formulas cannot refer to have a role in their name, as in
/// `initial:delta` or `residual:energy`.
struct Definition {
  /// Which tensor of a Point holds the value; Computed for formulas and networks.
  enum class Home : uint8_t { Time, State, Fixed, Fitted, Input, Computed };

  std::string name;
  Binding binding;
  Home home = Home::Computed;
  int64_t offset = 0;
  int64_t size = 0;  ///< 0 until it is known.
  std::vector<std::string> labels;
  std::vector<size_t> needs;

  /// The name without its role.
  std::string plain_name() const { return name.substr(name.find(':') + 1); }
  /// `name`, or `name[label]` for each element of a vector.
  std::vector<std::string> column_names() const;
};

inline std::string with_role(std::string_view role, std::string_view name) {
  return fmt::format("{}:{}", role, name);
}

/// Every value of a system, checked against the module, each after those it needs.
class Definitions {
 public:
  Definitions(const SystemOptions& options, const PhysicsInfo& info);

  std::vector<Definition> all;

  bool contains(const std::string& name) const { return positions_.contains(name); }
  size_t position(const std::string& name) const { return positions_.at(name); }
  const Definition& operator[](const std::string& name) const { return all[position(name)]; }
  /// For each definition, whether `names` need it.
  std::vector<bool> needed_by(const std::vector<std::string>& names) const;
  /// The names that a formula may use.
  std::vector<std::string> variable_names() const;

 private:
  void add(Definition definition);
  void add_bound(const std::string& name, Binding binding, const Quantity* quantity);
  void add_for_states(std::string_view role, const Bindings& bindings, const PhysicsInfo& info);
  void add_parameters(const SystemOptions& options, const PhysicsInfo& info);
  void sort();

  std::map<std::string, size_t> positions_;
};

}  // namespace odeon
