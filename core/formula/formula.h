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

/// The most elements that one value may have.
constexpr int64_t kLongestVector = 1'000'000;

/// A formula cannot be evaluated. The message has its place and its text.
class FormulaError : public InputError {
 public:
  using InputError::InputError;
};

/// What formulas must know of their variables before they are traced, when values are symbols.
struct Shapes {
  /// The value of a variable in a count, an index or a shift. Throws InputError if it can vary.
  std::function<at::Tensor(const std::string&)> constant;
  /// The rows of a variable that is a matrix, and 0 for any other.
  std::function<int64_t(const std::string&)> rows;
};

/// A formula's syntax tree. Operators are calls of the function with the operator's name.
struct Term {
  enum class Kind : uint8_t { Number, Name, Call };
  Kind kind = Kind::Number;
  double number = 0;
  std::string name;
  std::vector<Term> arguments;
  int depth = 1;
  size_t size = 1;
  std::optional<double> count;  ///< Its value, if it is a count, an index or a shift.
  int64_t rows = 0;             ///< If it is a matrix.
};

/// Mathematics written as text, and nothing else: see docs/configuration.md for the language.
/// Every value is a float64 tensor `[batch, size]`, with size 1 for a scalar and a matrix laid out
/// row by row. A constant may be 0-d, or have a batch of 1.
class Formula {
 public:
  using Lookup = std::function<at::Tensor(const std::string&)>;

  /// Throws InputError, with `place` and the position in the text, if the text is no formula.
  explicit Formula(std::string text, Place place = {});
  /// Tensor code that stands in for text, and reads `names`. Messages call it `text`.
  Formula(std::string text, std::vector<std::string> names,
          std::function<at::Tensor(const Lookup&)> code, Place place);

  /// Throws FormulaError if sizes do not fit.
  at::Tensor operator()(const Lookup& lookup) const;

  /// The same formula, with numbers for its counts and with its matrices known.
  Formula shaped(const Shapes& shapes) const;
  /// After `shaped`, the rows of the result if it is a matrix, and otherwise 0.
  int64_t rows() const { return root_.rows; }
  /// Throws FormulaError.
  [[noreturn]] void fail(std::string_view cause) const;

  /// The variables it reads, each once.
  const std::vector<std::string>& names() const { return names_; }
  const std::string& text() const { return text_; }
  const Place& place() const { return place_; }
  bool is_code() const { return static_cast<bool>(code_); }

 private:
  std::string text_;
  Place place_;
  Term root_;
  std::vector<std::string> names_;
  std::function<at::Tensor(const Lookup&)> code_;
};

/// The value of a formula without variables, or nothing if the text is not one.
std::optional<double> constant_formula(const std::string& text);

/// Whether a formula could refer to a variable of this name.
bool is_variable_name(const std::string& name);

}  // namespace odeon
