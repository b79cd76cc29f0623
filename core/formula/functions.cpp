#include "odeon/core/formula/functions.h"

#include <numeric>

#include "odeon/core/formula/vectors.h"

namespace odeon {
namespace {

using Arguments = std::vector<Tensor>;
using Elementwise = FormulaFunction::Elementwise;
using UnaryFunction = Tensor (*)(const Tensor&);
using BinaryFunction = Tensor (*)(const Tensor&, const Tensor&);

FormulaFunction of_one(UnaryFunction function) {
  return {1, 1, [=](const Arguments& x) { return function(x[0]).to(at::kDouble); }};
}

FormulaFunction of_two(BinaryFunction function) {
  return {2, 2, [=](const Arguments& x) {
            return std::accumulate(x.begin() + 1, x.end(), x[0], function).to(at::kDouble);
          }};
}

FormulaFunction of_vector(UnaryFunction function) {
  return {1, 1, [=](const Arguments& x) { return function(as_vector(x[0])); }, Elementwise::Never};
}

FormulaFunction reduction(UnaryFunction function) {
  return {1, 1, [=](const Arguments& x) { return x[0].dim() == 0 ? x[0] : function(x[0]); },
          Elementwise::Never};
}

/// Among the elements of one argument, or else among the arguments.
FormulaFunction extreme(UnaryFunction of_elements, BinaryFunction of_pair) {
  return {1, 100,
          [within = reduction(of_elements).call, among = of_two(of_pair).call](const Arguments& x) {
            return x.size() == 1 ? within(x) : among(x);
          },
          Elementwise::WithSeveralArguments};
}

/// Its first `values` arguments are followed by `counts` constant whole numbers.
FormulaFunction with_counts(size_t values, size_t counts, Tensor (*function)(const Arguments&)) {
  return {values + counts, values + counts, function, Elementwise::Never, values};
}

}  // namespace

const std::map<std::string, FormulaFunction>& formula_functions() {
  static const std::map<std::string, FormulaFunction> functions{
      {"+", of_two([](const Tensor& a, const Tensor& b) { return a + b; })},
      {"-", of_two([](const Tensor& a, const Tensor& b) { return a - b; })},
      {"*", of_two(at::mul)},
      {"/", of_two(at::div)},
      {"%", of_two(at::remainder)},
      {"^", of_two(at::pow)},
      {"<", of_two(at::lt)},
      {"<=", of_two(at::le)},
      {">", of_two(at::gt)},
      {">=", of_two(at::ge)},
      {"==", of_two(at::eq)},
      {"!=", of_two(at::ne)},
      {"and", of_two(at::logical_and)},
      {"or", of_two(at::logical_or)},
      {"not", of_one(at::logical_not)},
      {"[]", with_counts(1, 1, [](const Arguments& x) { return vector_element(x[0], x[1]); })},
      {"[:]",
       with_counts(1, 3, [](const Arguments& x) { return vector_slice(x[0], x[1], x[2], x[3]); })},
      // The rows of both factors follow them.
      {"@", with_counts(2, 2,
                        [](const Arguments& x) { return vector_product(x[0], x[1], x[2], x[3]); })},
      {"neg", of_one(at::neg)},
      {"abs", of_one(at::abs)},
      {"sign", of_one(at::sign)},
      {"floor", of_one(at::floor)},
      {"ceil", of_one(at::ceil)},
      {"sqrt", of_one(at::sqrt)},
      {"exp", of_one(at::exp)},
      {"log", of_one(at::log)},
      {"log10", of_one(at::log10)},
      {"sin", of_one(at::sin)},
      {"cos", of_one(at::cos)},
      {"tan", of_one(at::tan)},
      {"asin", of_one(at::asin)},
      {"acos", of_one(at::acos)},
      {"atan", of_one(at::atan)},
      {"sinh", of_one(at::sinh)},
      {"cosh", of_one(at::cosh)},
      {"tanh", of_one(at::tanh)},
      {"erf", of_one(at::erf)},
      {"sigmoid", of_one(at::sigmoid)},
      {"softplus", of_one([](const Tensor& x) { return at::softplus(x); })},
      {"sum", reduction([](const Tensor& x) { return x.sum(-1, true); })},
      {"mean", reduction([](const Tensor& x) { return x.mean(-1, true); })},
      {"diff", of_vector(vector_differences)},
      {"roll", with_counts(1, 1, [](const Arguments& x) { return vector_roll(x[0], x[1]); })},
      {"linspace",
       with_counts(2, 1, [](const Arguments& x) { return vector_ramp(x[0], x[1], x[2]); })},
      {"concat", {1, 10'000, vector_concat, Elementwise::Never}},
      {"pow", of_two(at::pow)},
      {"atan2", of_two(at::atan2)},
      {"min", extreme([](const Tensor& x) { return x.amin(-1, true); }, at::minimum)},
      {"max", extreme([](const Tensor& x) { return x.amax(-1, true); }, at::maximum)},
      {"clamp",
       {3, 3, [](const Arguments& x) { return at::minimum(at::maximum(x[0], x[1]), x[2]); }}},
      {"where", {3, 3, [](const Arguments& x) { return at::where(x[0] != 0, x[1], x[2]); }}},
  };
  return functions;
}

}  // namespace odeon
