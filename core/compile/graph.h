#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "odeon/core/compile/form.h"
#include "odeon/core/compile/operations.h"

namespace odeon {
class SparsePattern;
}

namespace odeon::compile {

/// The fused path cannot run this function; the message says why.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Id = int32_t;

/// Where an input comes from. The first four are the fields of StepInputs.
enum class Source : uint8_t {
  Carry,
  Fitted,
  Fixed,
  Signal,
  Weight,  ///< An element of the shared tensors that has a gradient.
  Buffer,  ///< An element of the shared tensors that has none.
  Seed,    ///< The gradient that arrives at an output.
  Local,   ///< What a program read from a variable or a table.
};

using Sources = uint32_t;
template <class... S>
constexpr Sources mask(S... sources) {
  return ((Sources{1} << static_cast<int>(sources)) | ...);
}

/// A row-major matrix, and perhaps a bias, as offsets into all shared tensors laid end to end.
struct Layer {
  int64_t matrix = -1;
  int64_t bias = -1;
  int rows = 0;
  int columns = 0;
  bool transposed = false;
  bool is_change = false;  ///< It reads the direction in which the weights move, not their values.
  auto operator<=>(const Layer&) const = default;
};

/// A layer that is applied to several cells holds each unit's values side by side, as many as fill
/// whole vectors. The last cell is repeated for that.
constexpr int padded_cells(int cells) { return cells <= 1 ? 1 : (cells + 7) / 8 * 8; }

/// Part of a Collect: result[to + k to_stride] += argument[from + k from_stride], for k < length.
struct Run {
  int argument = 0;
  int from = 0, to = 0;
  int length = 1;
  int from_stride = 1, to_stride = 1;
  auto operator<=>(const Run&) const = default;
};

/// What only instructions on arrays and look-ups have.
struct ArrayDetails {
  std::vector<Run> runs;                         ///< Of a Collect, by argument.
  std::vector<uint64_t> values;                  ///< The bits of a Table, or of a look-up's list.
  std::shared_ptr<const SparsePattern> pattern;  ///< Of a Factor.

  std::vector<double> numbers() const;
  auto operator<=>(const ArrayDetails&) const = default;
};

struct Instruction {
  Op op = Op::Constant;
  int width = 1;  ///< Elements per trajectory. Among scalars, it is more only inside a network.
  std::vector<Id> arguments;
  Source source = Source::Carry;
  /// Of an Input or a Pick, or the cells of a Linear or an Outer. It tells Variables apart, and is
  /// 1 for a Solve with the transposed matrix.
  int64_t index = 0;
  uint64_t bits = 0;  ///< Of a Constant.
  Layer layer;
  ArrayDetails array;
  auto operator<=>(const Instruction&) const = default;
};

/// The result of a Locate or an Entry for one number.
double look_up_number(const Instruction& look_up, double x);

/// What one trajectory computes, as instructions in an order that can be run.
/// Equal instructions merge when they are made, so equal ids mean equal formulas.
class Graph {
 public:
  Id input(Source source, int64_t index, int64_t width = 1);
  Id constant(double value);
  /// Arguments have one width, except that constants, and among arrays all scalars, suit any. Folds
  /// constants and identities.
  Id apply(Op op, std::vector<Id> arguments);
  Id look_up(Op op, std::span<const double> list, Id argument);
  Id variable(Id value, int64_t number);
  Id pack(std::span<const Id> scalars);
  Id pick(Id vector, int64_t index);
  Id linear(const Layer& layer, Id vector, int64_t cells = 1);
  Id outer(const Layer& layer, Id output_gradient, Id vector, int64_t cells = 1);

  // Only for arrays:
  /// A Constant if all values are equal.
  Id table(std::span<const double> values);
  /// Elements that no run reaches are zero.
  Id collect(int64_t width, std::vector<Id> arguments, std::vector<Run> runs);
  /// A scalar repeated, a vector summed to a scalar, or a value of that width as it is.
  Id resize(Id value, int64_t width);
  Id largest(Id vector);
  Id factor(std::shared_ptr<const SparsePattern> pattern, Id entries);
  Id solve(Id factor, Id vector, bool transposed);

  Form form() const { return form_; }
  const Instruction& operator[](Id id) const { return instructions_[id]->first; }
  Id size() const { return static_cast<Id>(instructions_.size()); }
  std::optional<double> constant_value(Id id) const;
  /// Whether the value is known to be 0 or 1.
  bool is_truth(Id id) const;
  /// The vector whose elements these are, in order.
  std::optional<Id> whole_vector(std::span<const Id> scalars) const;
  /// The kinds of input a value depends on. All of a network counts as reading a Weight.
  Sources sources(Id id) const { return sources_[id]; }
  /// For a layer's result, and what is computed from all of it: its cells. Otherwise 0.
  int cells(Id id) const { return cells_[id]; }
  bool is_in_layer(Id id) const {
    return form_ == Form::Arrays ? cells_[id] > 1 : (*this)[id].width > 1;
  }
  /// Everything that `results` need, in order.
  std::vector<Id> needed_by(std::span<const Id> results) const;

  Graph() = default;
  explicit Graph(Form form) : form_(form) {}
  Graph(const Graph& other);
  Graph(Graph&&) = default;
  Graph& operator=(const Graph&) = delete;
  Graph& operator=(Graph&&) = default;
  ~Graph() = default;

 private:
  Id add(Instruction instruction);
  std::optional<Id> simplify(Op op, const std::vector<Id>& arguments);
  std::optional<Id> simplify_power(Id base, double exponent);

  Form form_ = Form::Scalars;
  std::map<Instruction, Id> ids_;
  std::vector<std::map<Instruction, Id>::const_iterator> instructions_;
  std::vector<Sources> sources_;
  std::vector<int> cells_;
};

/// A value with its graph, so that rules can be written as mathematics.
struct Expr {
  Graph* graph = nullptr;
  Id id = -1;
  Expr like(double value) const { return {graph, graph->constant(value)}; }
  int width() const { return (*graph)[id].width; }
};

template <class... Rest>
Expr apply(Op op, Expr first, Rest... rest) {
  return {first.graph, first.graph->apply(op, {first.id, rest.id...})};
}
inline Expr operator+(Expr a, Expr b) { return apply(Op::Add, a, b); }
inline Expr operator-(Expr a, Expr b) { return apply(Op::Sub, a, b); }
inline Expr operator*(Expr a, Expr b) { return apply(Op::Mul, a, b); }
inline Expr operator/(Expr a, Expr b) { return apply(Op::Div, a, b); }
inline Expr operator-(Expr a) { return apply(Op::Neg, a); }
inline Expr operator+(double a, Expr b) { return b.like(a) + b; }
inline Expr operator-(double a, Expr b) { return b.like(a) - b; }
inline Expr operator*(double a, Expr b) { return b.like(a) * b; }
inline Expr operator/(double a, Expr b) { return b.like(a) / b; }
inline Expr operator+(Expr a, double b) { return a + a.like(b); }
inline Expr operator-(Expr a, double b) { return a - a.like(b); }
inline Expr less(Expr a, Expr b) { return apply(Op::Less, a, b); }
inline Expr equal(Expr a, Expr b) { return apply(Op::Equal, a, b); }
inline Expr select(Expr condition, Expr a, Expr b) { return apply(Op::Select, condition, a, b); }

/// What a derivative rule sees of y = op(a, b, ...).
struct Partial {
  Expr y, a, b, seed;
  bool first;  ///< The derivative is along the first argument.
  bool last;
  Expr other() const { return first ? b : a; }
};

}  // namespace odeon::compile
