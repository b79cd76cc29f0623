#pragma once

#include <map>
#include <string>
#include <vector>

#include "odeon/core/system/system_options.h"

namespace odeon {

/// A named value of a system.
struct Definition {
  /// What it is for. A Value is one that formulas can refer to; the others belong to their subject.
  enum class Role : uint8_t {
    Value,
    Initial,
    AddedRate,
    Min,
    Max,
    Reset,
    Trigger,
    Embedding,
    Constraint,
    TableValues
  };
  /// Which tensor of a Point holds the value; Computed for formulas, tables and networks.
  enum class Home : uint8_t { Time, State, Fixed, Fitted, Input, Computed };

  std::string name;  ///< Unique; see `with_role`.
  Role role = Role::Value;
  std::string subject;  ///< The state, table or learned term that it belongs to, or else its name.
  Binding binding;
  Home home = Home::Computed;
  int64_t offset = 0;
  int64_t size = 0;  ///< 0 until it is known.
  std::vector<std::string> labels;
  std::vector<size_t> needs;

  /// Whether it is a network that is applied to each element in turn.
  bool is_each() const { return binding.as<Network>() != nullptr && binding.as<Network>()->each; }
  /// Whether it follows from what it needs, and from nothing else.
  bool is_derived() const {
    return binding.as<Formula>() != nullptr || binding.as<LookupTable>() != nullptr;
  }
  bool is_cubic_column() const {
    const auto* column = binding.as<Column>();
    return column != nullptr && column->interpolate == Interpolation::Cubic;
  }
  /// How many columns of its home it takes.
  int64_t width() const { return is_cubic_column() ? int64_t{kCubicInputs} : size; }
  bool is_vector() const { return size > 1 || !labels.empty(); }
  /// `name`, or `name[label]` for each element of a vector.
  std::vector<std::string> column_names() const;
};

/// The name of a definition, such as `initial:delta`. Saved runs know their values by it. A Reset
/// and a Trigger belong to one of the events.
std::string with_role(Definition::Role role, std::string_view subject, size_t event = 0);

/// What a module gives a quantity that is not bound otherwise.
Binding default_binding(const Quantity& quantity, const Place& place);

/// Every value of a system, checked against the module, each after those it needs.
class Definitions {
 public:
  Definitions(const SystemOptions& options, const PhysicsInfo& info);

  std::vector<Definition> all;
  /// For each event, the names of its condition or its times, and of its period if it has one.
  struct EventNames {
    std::vector<std::string> triggers;
    std::string period;
  };
  std::vector<EventNames> events;

  bool contains(const std::string& name) const { return positions_.contains(name); }
  size_t position(const std::string& name) const { return positions_.at(name); }
  const Definition& operator[](const std::string& name) const { return all[position(name)]; }
  /// For each definition, whether `names` need it.
  std::vector<bool> needed_by(const std::vector<std::string>& names) const;
  /// The names that a formula may use.
  std::vector<std::string> variable_names() const;

 private:
  void add(Definition definition);
  /// Gives the new name.
  std::string add_bound(Definition::Role role, const std::string& subject, Binding binding,
                        const Quantity* quantity, size_t event = 0);
  void add_for_states(Definition::Role role, const Bindings& bindings, const PhysicsInfo& info,
                      size_t event = 0);
  void add_event(const Event& event, const PhysicsInfo& info);
  void add_parameters(const SystemOptions& options, const PhysicsInfo& info);
  void sort();

  std::map<std::string, size_t> positions_;
};

}  // namespace odeon
