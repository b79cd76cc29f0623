#include "odeon/models/mlp.h"

#include <ATen/CPUGeneratorImpl.h>

#include <cmath>
#include <random>

namespace odeon {
namespace {

/// As shares of the output's scale: the width of the bend at a bound, and the least distance from
/// a bound at the start. The slope there is 0.18, which is enough to train.
constexpr double kBendShare = 0.25;
constexpr double kStartingMargin = 0.05;

/// What softplus(x) has beyond max(x, 0).
Tensor softplus_excess(const Tensor& x) { return (-x.abs()).exp().log1p(); }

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
      silent_value_(at::zeros({outputs}, at::kDouble)),
      input_centre_(register_buffer("input_centre", at::zeros({inputs}, at::kDouble))),
      input_gain_(register_buffer("input_gain", at::ones({inputs}, at::kDouble))),
      output_offset_(register_buffer("output_offset", at::zeros({outputs}, at::kDouble))),
      output_scale_(register_buffer("output_scale", at::ones({outputs}, at::kDouble))) {}

Mlp::Mlp(const Mlp& other, const OwnLayers& layers)
    : Mlp(other.input_gain_.numel(), other.output_scale_.numel()) {
  if (other.input_bounds.defined()) bound_inputs();
  bound_outputs(other.min_, other.max_);
  silent_value_.copy_(other.silent_value_);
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
  output_gain_ = options.output_gain;
  auto widths = options.hidden;
  widths.push_back(outputs);
  for (int64_t before = inputs; const auto width : widths) {
    const auto layer = weights_.size();
    weights_.push_back(register_parameter(fmt::format("weight{}", layer),
                                          at::empty({width, before}, at::kDouble)));
    biases_.push_back(
        register_parameter(fmt::format("bias{}", layer), at::empty({width}, at::kDouble)));
    before = width;
  }
  if (options.skip && !options.hidden.empty())
    skip_ = register_parameter("skip", at::empty({outputs, inputs}, at::kDouble));
  first_draws_ = generator.clone();
  draw_weights(generator);
}

void Mlp::draw_weights(const at::Generator& generator) {
  const at::NoGradGuard no_gradients;
  for (size_t layer = 0; layer < weights_.size(); ++layer) {
    const auto width = weights_[layer].size(0);
    const auto before = weights_[layer].size(1);
    const bool is_last = layer + 1 == weights_.size();
    const double spread =
        (is_last ? output_gain_ : 1) * std::sqrt(2 / static_cast<double>(before + width));
    weights_[layer].copy_(spread * at::randn({width, before}, generator, at::kDouble));
    // Without biases a tanh network starts as an odd function, and is slow to learn an even one.
    const double reach = is_last ? 0 : 1 / std::sqrt(before);
    biases_[layer].copy_(at::empty({width}, at::kDouble).uniform_(-1, 1, generator) * reach);
  }
  if (skip_.defined()) skip_.zero_();
}

Tensor Mlp::forward(const Tensor& inputs) const {
  const auto x =
      input_bounds.defined() ? at::clamp(inputs, input_bounds[0], input_bounds[1]) : inputs;
  const auto free = output_offset_ + output_scale_ * layers((x - input_centre_) * input_gain_);
  return is_bounded() ? within_bounds(free) : free;
}

/// z + w softplus((min - z) / w) - w softplus((z - max) / w), written so that nothing cancels.
Tensor Mlp::within_bounds(const Tensor& free) const {
  const auto width = kBendShare * output_scale_;
  const auto sharpness = at::where(width > 0, width, 1).reciprocal();
  auto clamped = free;
  auto bend = at::scalar_tensor(0, at::kDouble);
  if (min_) {
    clamped = at::maximum(clamped, at::scalar_tensor(*min_, free.options()));
    bend = bend + softplus_excess((free - *min_) * sharpness);
  }
  if (max_) {
    clamped = at::minimum(clamped, at::scalar_tensor(*max_, free.options()));
    bend = bend - softplus_excess((free - *max_) * sharpness);
  }
  return clamped + width * bend;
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

void Mlp::bound_outputs(std::optional<double> min, std::optional<double> max) {
  min_ = min;
  max_ = max;
}

void Mlp::scale_outputs(const Tensor& offset, const Tensor& scale) {
  const double low = min_.value_or(-INFINITY);
  const double high = max_.value_or(INFINITY);
  silent_value_.copy_(offset.clamp(low, high));
  output_offset_.copy_(offset);
  output_scale_.copy_(scale.clamp_max(high - low));
  if (!is_bounded()) return;

  // The inverse of `within_bounds`, so that the result starts at the offset and not beside it.
  const auto margin = kStartingMargin * output_scale_;
  const auto width = kBendShare * output_scale_;
  const auto start = at::clamp(output_offset_, low + margin, high - margin);
  const auto shift = [&](const Tensor& distance) {
    return width * (-(-distance / width).exp()).log1p();
  };
  output_offset_.copy_(start + shift(start - low) - shift(high - start));
}

void Mlp::silence() {
  if (is_bounded()) output_offset_.copy_(silent_value_);
  output_scale_.zero_();
}

bool Mlp::is_silent() const { return (output_scale_ == 0).all().item<bool>(); }

void Mlp::zero_last_layer() {
  if (!own_layers_) weights_.back().detach().zero_();
}

void Mlp::restart() {
  trained_range.fill_(NAN);
  if (!own_layers_) draw_weights(first_draws_.clone());
}

at::Generator make_generator(int64_t seed, int64_t stream) {
  std::seed_seq mixed{seed, seed >> 32, stream, stream >> 32};
  return at::detail::createCPUGenerator(std::mt19937_64(mixed)());
}

}  // namespace odeon
