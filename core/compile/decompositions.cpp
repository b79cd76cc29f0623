#include "odeon/core/compile/decompositions.h"

#include <cmath>
#include <map>
#include <numbers>

namespace odeon::compile {
namespace {

using Arguments = std::span<const c10::IValue>;
/// From the first argument and all of them. Undefined for an overload that it does not serve.
using Decomposition = Tensor (*)(const Tensor& x, Arguments all);

double number_in(const c10::IValue& value) { return value.toScalar().toDouble(); }

/// Kernels have vector code for `exp`, and not for `expm1`.
Tensor exponential_linear(const Tensor& x, double alpha, double input_scale) {
  return x.relu() + alpha * ((input_scale * x.clamp_max(0)).exp() - 1);
}

Tensor tanh_gelu(const Tensor& x, Arguments all) {
  if (all[1].toStringRef() != "tanh") return {};
  return 0.5 * x * (1 + (std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x.pow(3))).tanh());
}

Tensor vector_norm(const Tensor& x, Arguments all) {
  const double order = number_in(all[1]);
  const auto dims = all[2].isNone() ? std::vector<int64_t>{} : all[2].toIntVector();
  const bool keeps_dims = all[3].toBool();
  if (order == INFINITY) return x.abs().amax(dims, keeps_dims);
  if (!(order > 0)) return {};
  return (order == 2 ? x : x.abs()).pow(order).sum(dims, keeps_dims).pow(1 / order);
}

Tensor softmax_along(const Tensor& x, Arguments all) {
  const auto dim = all[1].toInt();
  const auto powers = (x - x.amax(dim, true).detach()).exp();
  return powers / powers.sum(dim, true);
}

Tensor normalised_layer(const Tensor& x, Arguments all) {
  std::vector<int64_t> dims;
  while (dims.size() < all[1].toListRef().size()) dims.push_back(-1 - std::ssize(dims));
  const auto centred = x - x.mean(dims, true);
  auto result = centred * (centred.square().mean(dims, true) + all[4].toDouble()).rsqrt();
  const auto is_given = [](const c10::IValue& value) {
    return value.isTensor() && value.toTensor().defined();
  };
  if (is_given(all[2])) result = result * all[2].toTensor();
  return is_given(all[3]) ? result + all[3].toTensor() : result;
}

Tensor cross_product(const Tensor& a, Arguments all) {
  const auto& b = all[1].toTensor();
  const auto dim = all[2].toInt();
  return a.roll(-1, dim) * b.roll(1, dim) - a.roll(1, dim) * b.roll(-1, dim);
}

}  // namespace

std::optional<Tensor> decompose(std::string_view name, Arguments arguments) {
  static const std::map<std::string_view, Decomposition> table{
      {"_softmax", softmax_along},
      {"addcmul",
       [](const Tensor& x, Arguments all) {
         return x + number_in(all[3]) * all[1].toTensor() * all[2].toTensor();
       }},
      {"celu",
       [](const Tensor& x, Arguments all) {
         return exponential_linear(x, number_in(all[1]), 1 / number_in(all[1]));
       }},
      {"elu",
       [](const Tensor& x, Arguments all) {
         return number_in(all[2]) * exponential_linear(x, number_in(all[1]), number_in(all[3]));
       }},
      {"gelu", tanh_gelu},
      {"hardtanh",
       [](const Tensor& x, Arguments all) {
         const auto low = all[1].toScalar();
         const auto high = all[2].toScalar();
         return at::where(x <= low, low, at::where(x >= high, high, x));
       }},
      {"layer_norm", normalised_layer},
      {"leaky_relu", [](const Tensor& x,
                        Arguments all) { return x.relu() + number_in(all[1]) * x.clamp_max(0); }},
      {"linalg_cross", cross_product},
      {"linalg_vector_norm", vector_norm},
      {"log2", [](const Tensor& x, Arguments) { return std::numbers::log2e * x.log(); }},
      {"log_sigmoid", [](const Tensor& x, Arguments) { return -at::softplus(-x, 1, 40); }},
      {"max", [](const Tensor& x, Arguments all) { return all.size() == 1 ? x.amax() : Tensor(); }},
      {"min", [](const Tensor& x, Arguments all) { return all.size() == 1 ? x.amin() : Tensor(); }},
      {"mish", [](const Tensor& x, Arguments) { return x * at::softplus(x).tanh(); }},
      {"sgn", [](const Tensor& x, Arguments) { return x.sign(); }},
  };
  const auto found = table.find(name);
  if (found == table.end()) return std::nullopt;
  auto result = found->second(arguments[0].toTensor(), arguments);
  if (!result.defined()) return std::nullopt;
  return result;
}

}  // namespace odeon::compile
