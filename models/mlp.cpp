#include "odeon/models/mlp.h"

#include <ATen/CPUGeneratorImpl.h>

#include <cmath>
#include <random>

namespace odeon {
namespace {

Tensor activate(Activation activation, const Tensor& x) {
  switch (activation) {
    case Activation::Sin:
      return x.sin();
    case Activation::Sigmoid:
      return x.sigmoid();
    case Activation::Softplus:
      return at::softplus(x);
    case Activation::Silu:
      return at::silu(x);
    case Activation::Gelu:
      return at::gelu(x);
    case Activation::Relu:
      return x.relu();
    case Activation::Tanh:
      break;
  }
  return x.tanh();
}

}  // namespace

Mlp::Mlp(int64_t inputs, int64_t outputs)
    : trained_range(register_buffer("trained_range", at::full({2, inputs}, NAN, at::kDouble))),

      input_centre_(register_buffer("input_centre", at::zeros({inputs}, at::kDouble))),
      input_gain_(register_buffer("input_gain", at::ones({inputs}, at::kDouble))),
      output_offset_(register_buffer("output_offset", at::zeros({outputs}, at::kDouble))),
      output_scale_(register_buffer("output_scale", at::ones({outputs}, at::kDouble))) {}

Mlp::Mlp(const Mlp& other, const OwnLayers& layers)
    : Mlp(other.input_gain_.numel(), other.output_scale_.numel()) {
  if (other.input_bounds.defined()) bound_inputs();
  for (const auto& buffer : named_buffers())
    buffer.value().copy_(other.named_buffers()[buffer.key()]);
  register_module("layers", layers.module)->to(at::kDouble);
  own_layers_ = layers.forward;
  require(own_layers_(at::zeros({2, input_gain_.numel()}, at::kDouble))
              .sizes()
              .equals({2, output_scale_.numel()}),
          "the network must map [batch, {}] to [batch, {}]", input_gain_.numel(),
          output_scale_.numel());
}

Mlp::Mlp(int64_t inputs, int64_t outputs, const MlpOptions& options, const at::Generator& generator)
    : Mlp(inputs, outputs) {
  validate(options, {});
  activation_ = options.activation;
  auto widths = options.hidden;
  widths.push_back(outputs);
  for (int64_t before = inputs; const auto width : widths) {
    const auto layer = weights_.size();
    const double gain = layer + 1 == widths.size() ? options.output_gain : 1;
    const double spread = gain * std::sqrt(2 / static_cast<double>(before + width));
    weights_.push_back(
        register_parameter(fmt::format("weight{}", layer),
                           spread * at::randn({width, before}, generator, at::kDouble)));
    // Without biases a tanh network starts as an odd function, and is slow to learn an even one.
    const double reach = layer + 1 == widths.size() ? 0 : 1 / std::sqrt(before);
    biases_.push_back(
        register_parameter(fmt::format("bias{}", layer),
                           at::empty({width}, at::kDouble).uniform_(-1, 1, generator) * reach));
    before = width;
  }
  if (options.skip && !options.hidden.empty())
    skip_ = register_parameter("skip", at::zeros({outputs, inputs}, at::kDouble));
}

Tensor Mlp::forward(const Tensor& inputs) const {
  const auto x =
      input_bounds.defined() ? at::clamp(inputs, input_bounds[0], input_bounds[1]) : inputs;
  return output_offset_ + output_scale_ * layers((x - input_centre_) * input_gain_);
}

Tensor Mlp::layers(const Tensor& normalised) const {
  if (own_layers_) return own_layers_(normalised);
  auto x = at::linear(normalised, weights_[0], biases_[0]);
  for (size_t i = 1; i < weights_.size(); ++i)
    x = at::linear(activate(activation_, x), weights_[i], biases_[i]);
  return skip_.defined() ? x + at::linear(normalised, skip_) : x;
}

void Mlp::scale_inputs(const Tensor& centre, const Tensor& spread) {
  input_centre_.copy_(centre);
  input_gain_.copy_(spread.reciprocal());
}

void Mlp::bound_inputs() {
  input_bounds = register_buffer(
      "input_bounds",
      to_tensor(Numbers{-INFINITY, INFINITY}, {2, 1}).repeat({1, input_gain_.numel()}));
}

void Mlp::scale_outputs(const Tensor& offset, const Tensor& scale) {
  output_offset_.copy_(offset);
  output_scale_.copy_(scale);
}

at::Generator make_generator(int64_t seed, int64_t stream) {
  std::seed_seq mixed{seed, seed >> 32, stream, stream >> 32};
  return at::detail::createCPUGenerator(std::mt19937_64(mixed)());
}

}  // namespace odeon
