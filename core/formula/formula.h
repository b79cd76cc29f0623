#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/error.h"

namespace at {
class Tensor;
}

namespace odeon {

/// A formula's syntax tree. Operators are calls of the function with the operator's name.
struct Term {
  enum class Kind : uint8_t { Number, Name, Call };
  Kind kind = Kind::Number;
  double number = 0;
  std::string name;
  std::vector<Term> arguments;
  int depth = 1;
  size_t size = 1;
};

/// Mathematics written as text, and nothing else: see docs/configuration.md for the language.
/// Every value is a float64 tensor `[batch, size]`, with size 1 for a scalar, or a 0-d constant.
class Formula {
 public:
  using Lookup = std::function<at::Tensor(const std::string&)>;

  /// Throws InputError, with `place` and the position in the text, if the text is no formula.
  explicit Formula(std::string text, Place place = {});

  at::Tensor operator()(const Lookup& lookup) const;

  /// The variables it reads, each once.
  const std::vector<std::string>& names() const { return names_; }
  const std::string& text() const { return text_; }
  const Place& place() const { return place_; }

 private:
  std::string text_;
  Place place_;
  Term root_;
  std::vector<std::string> names_;
};

/// The value of a formula without variables, or nothing if the text is not one.
std::optional<double> constant_formula(const std::string& text);

/// Whether a formula could refer to a variable of this name.
bool is_variable_name(const std::string& name);

}  // namespace odeon
