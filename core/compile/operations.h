#pragma once

#include <cstdint>
#include <string_view>

namespace at {
class Tensor;
}

namespace odeon::compile {

/// To add an elementwise operation: name it here, give it a row in operations.cpp, and map the
/// torch operators that use it in lowering.cpp.
enum class Op : uint8_t {
  Input,
  Constant,
  Pack,    ///< Scalars to a vector.
  Pick,    ///< One element of a vector.
  Linear,  ///< A shared matrix times a vector, plus a shared bias.
  Outer,   ///< Adds to the gradient of a Linear's matrix and bias. It has no value.
  // Only in a graph of arrays:
  Table,    ///< A vector of constants.
  Collect,  ///< Adds up runs of its arguments' elements: a slice, gather, sum or broadcast.
  Largest,  ///< Of a vector's elements.
  Factor,   ///< A sparse matrix, from its entries.
  Solve,    ///< The inverse of a Factor times a vector.
  // Elementwise from here on. Truth is 0 or 1.
  Variable,  ///< A copy that a derivative can be taken along.
  Detach,
  Add,
  Sub,
  Mul,
  Scale,  ///< a * b, but 0 wherever a is 0: an untaken branch must not turn gradients into NaN.
  Div,
  Mod,
  Pow,
  Neg,
  Less,
  LessEqual,
  Equal,
  Select,
  Min,
  Max,
  Abs,
  Sign,
  Floor,
  Locate,  ///< How many entries of the instruction's ascending list are at most the argument.
  Entry,   ///< That of its list at this position.
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Sigmoid,
  Erf,
};

inline bool is_elementwise(Op op) { return op >= Op::Variable; }

/// These have a list of constants, which their rows in operations.cpp take as a second argument.
inline bool is_look_up(Op op) { return op == Op::Locate || op == Op::Entry; }

struct Expr;
struct Partial;

/// All that the compiler knows about one elementwise operation.
struct Operation {
  Op op;
  std::string_view kernel;  ///< Kernel source, with {0}, {1} and {2} for the arguments.
  std::string_view script;  ///< The same in TorchScript.
  double (*value)(double, double, double);  ///< Null for a look-up.
  at::Tensor (*tensor)(const at::Tensor&, const at::Tensor&, const at::Tensor&);
  /// The seed times one partial derivative; null if there is none. An elementwise Jacobian is
  /// diagonal, so the one rule serves forward and reverse mode.
  Expr (*derivative)(const Partial&);
};

const Operation& operation(Op op);

}  // namespace odeon::compile
