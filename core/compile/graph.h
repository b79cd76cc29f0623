#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "odeon/core/compile/operations.h"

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
  auto operator<=>(const Layer&) const = default;
};

struct Instruction {
  Op op = Op::Constant;
  int width = 1;  ///< Elements per trajectory: 1 in physics, more inside a network.
  std::vector<Id> arguments;
  Source source = Source::Carry;
  int64_t index = 0;  ///< Of an Input or a Pick; tells Variables apart.
  uint64_t bits = 0;  ///< Of a Constant.
  Layer layer;
  auto operator<=>(const Instruction&) const = default;
};

/// What one trajectory computes, as instructions in an order that can be run.
/// Equal instructions merge when they are made, so equal ids mean equal formulas.
class Graph {
 public:
  Id input(Source source, int64_t index);
  Id constant(double value);
  /// Arguments have one width, except that constants suit any. Folds constants and identities.
  Id apply(Op op, std::vector<Id> arguments);
  Id variable(Id value, int64_t number);
  Id pack(std::span<const Id> scalars);
  Id pick(Id vector, int64_t index);
  Id linear(const Layer& layer, Id vector);
  Id outer(const Layer& layer, Id output_gradient, Id vector);

  const Instruction& operator[](Id id) const { return instructions_[id]->first; }
  Id size() const { return static_cast<Id>(instructions_.size()); }
  std::optional<double> constant_value(Id id) const;
  /// Whether the value is known to be 0 or 1.
  bool is_truth(Id id) const;
  /// The vector whose elements these are, in order.
  std::optional<Id> whole_vector(std::span<const Id> scalars) const;
  /// The kinds of input a value depends on. All of a network counts as reading a Weight.
  Sources sources(Id id) const { return sources_[id]; }
  /// Everything that `results` need, in order.
  std::vector<Id> needed_by(std::span<const Id> results) const;

  Graph() = default;
  Graph(const Graph& other);
  Graph(Graph&&) = default;
  Graph& operator=(const Graph&) = delete;
  Graph& operator=(Graph&&) = default;
  ~Graph() = default;

 private:
  Id add(Instruction instruction);
  std::optional<Id> simplify(Op op, const std::vector<Id>& arguments);
  std::optional<Id> simplify_power(Id base, double exponent);

  std::map<Instruction, Id> ids_;
  std::vector<std::map<Instruction, Id>::const_iterator> instructions_;
  std::vector<Sources> sources_;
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
