#pragma once

#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>

#include <functional>
#include <optional>
#include <vector>

#include "odeon/core/system/binding.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// Any torch module whose `forward` maps `[batch, inputs]` to `[batch, outputs]`. It is converted
/// to float64. Linear layers and elementwise functions compile; others run eagerly.
struct OwnLayers {
  template <class Contained>
  // NOLINTNEXTLINE(google-explicit-constructor)
  OwnLayers(const torch::nn::ModuleHolder<Contained>& holder) : OwnLayers(holder.ptr()) {}
  template <class Contained>
  OwnLayers(const std::shared_ptr<Contained>& own)  // NOLINT(google-explicit-constructor)
      : module(own), forward([own](const Tensor& x) -> Tensor { return own->forward(x); }) {}

  std::shared_ptr<torch::nn::Module> module;
  std::function<Tensor(const Tensor&)> forward;
};

/// A multilayer perceptron between two affine scalings, in float64, with Xavier's start.
class Mlp : public torch::nn::Module {
 public:
  Mlp(int64_t inputs, int64_t outputs, const MlpOptions& options, const at::Generator& generator);

  /// The scalings of `other`, around layers of the user's own.
  Mlp(const Mlp& other, const OwnLayers& layers);

  /// From `[batch, inputs]` to `[batch, outputs]`.
  Tensor forward(const Tensor& inputs) const;

  /// The layers will see `(input - centre) / spread`.
  void scale_inputs(const Tensor& centre, const Tensor& spread);
  /// Makes `input_bounds`, which start infinite.
  void bound_inputs();

  /// Results will bend smoothly away from these bounds, within about a quarter of their scale.
  /// Call it before `scale_outputs`. The bounds are no part of a checkpoint.
  void bound_outputs(std::optional<double> min, std::optional<double> max);
  /// The result will be `offset + scale * (what the layers give)`. Between bounds, the scale is at
  /// most their distance, and the result starts at least a twentieth of it inside them.
  void scale_outputs(const Tensor& offset, const Tensor& scale);

  /// Leaves only the offset, which may lie on a bound.
  void silence();
  bool is_silent() const;
  /// Zeroes the last layer, which unlike `silence` leaves it able to learn. Own layers stay.
  void zero_last_layer();
  /// Forgets what it was trained on, and draws its first weights again. Own layers keep theirs.
  void restart();

  /// `[2, inputs]`: the least and the greatest inputs that it was trained on.
  Tensor trained_range;
  /// Like that, and inputs are clamped to it. Undefined unless `bound_inputs` was called.
  Tensor input_bounds;

 private:
  Mlp(int64_t inputs, int64_t outputs);
  Tensor layers(const Tensor& normalised) const;
  bool is_bounded() const { return min_ || max_; }
  Tensor within_bounds(const Tensor& free) const;
  void draw_weights(const at::Generator& generator);

  std::function<Tensor(const Tensor&)> own_layers_;
  Activation activation_ = Activation::Tanh;
  double output_gain_ = 1;
  at::Generator first_draws_;
  std::optional<double> min_;
  std::optional<double> max_;
  Tensor silent_value_;
  std::vector<Tensor> weights_;
  std::vector<Tensor> biases_;
  Tensor skip_;
  Tensor input_centre_;
  Tensor input_gain_;
  Tensor output_offset_;
  Tensor output_scale_;
};

/// Equal seeds and streams give equal numbers, whatever else the program draws.
at::Generator make_generator(int64_t seed, int64_t stream);

}  // namespace odeon
