#include "odeon/core/formula/functions.h"

#include <cmath>
#include <numeric>

#include "odeon/core/error.h"

namespace odeon {
namespace {

using Arguments = std::vector<Tensor>;
using UnaryFunction = Tensor (*)(const Tensor&);
using BinaryFunction = Tensor (*)(const Tensor&, const Tensor&);

FormulaFunction of_one(UnaryFunction function) {
  return {1, 1, [=](const Arguments& x) { return function(x[0]).to(at::kDouble); }};
}

FormulaFunction of_two(BinaryFunction function, size_t most = 2) {
  return {2, most, [=](const Arguments& x) {
            return std::accumulate(x.begin() + 1, x.end(), x[0], function).to(at::kDouble);
          }};
}

Tensor vector_element(const Tensor& vector, const Tensor& index) {
  const double position = index.dim() == 0 ? index.item<double>() : NAN;
  const auto size = vector.dim() == 0 ? 0 : vector.size(-1);
  require(position >= 0 && position < static_cast<double>(size) && position == std::floor(position),
          "an index must be a constant whole number below {}", size);
  return vector.narrow(-1, static_cast<int64_t>(position), 1);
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
      {"[]", of_two(vector_element)},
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
      {"sum", of_one([](const Tensor& x) { return x.dim() == 0 ? x : x.sum(-1, true); })},
      {"pow", of_two(at::pow)},
      {"atan2", of_two(at::atan2)},
      {"min", of_two(at::minimum, 100)},
      {"max", of_two(at::maximum, 100)},
      {"clamp",
       {3, 3, [](const Arguments& x) { return at::minimum(at::maximum(x[0], x[1]), x[2]); }}},
      {"where", {3, 3, [](const Arguments& x) { return at::where(x[0] != 0, x[1], x[2]); }}},
  };
  return functions;
}

}  // namespace odeon
