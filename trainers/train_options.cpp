#include "odeon/trainers/train_options.h"

namespace odeon {
namespace {

void read_pinn_options(const Setting& block, PinnOptions& options) {
  read_options(block["network"], options.network.layers);
  block["initial"].read(options.network.initial, {"exact", "soft"});
  block["points"].read(options.points);
  block["weights"]["physics"].read(options.weights.physics);
  block["weights"]["data"].read(options.weights.data);
  block["weights"]["initial"].read(options.weights.initial);
}

}  // namespace

void read_options(const Setting& block, TrainOptions& options) {
  options.place = block.place();
  block["method"].read(options.method, {"ude", "pinn"});
  block["precision"].read(options.precision, {"float64", "float32"});
  block["seed"].read(options.seed);
  if (block["optimizers"].given()) {
    for (const auto& item : block["optimizers"].items())
      options.optimizers.push_back(read_optimizer(item));
  }
  block["target_rmse"].read(options.target_rmse);
  if (options.method == TrainingMethod::Pinn) return read_pinn_options(block, options.pinn);
  block["validation"].read(options.validation);
  block["patience"].read(options.patience);
  block["segment"].read(options.segment);
  block["ensemble"].read(options.ensemble);
}

void validate(const TrainOptions& options) {
  const auto& place = options.place;
  place.require(options.target_rmse.value_or(1) > 0, "train.target_rmse must be positive");
  place.require(options.validation.value_or(0) >= 0 && options.validation.value_or(0) <= 0.5,
                "train.validation must be from 0 to 0.5");
  place.require(options.patience >= 1 && options.segment.value_or(0) >= 0,
                "train.patience must be positive, and train.segment not negative");
  place.require(options.ensemble >= 1 && options.ensemble <= 1000,
                "train.ensemble must be from 1 to 1000, got {}", options.ensemble);
  const auto& [network, points, weights] = options.pinn;
  validate(network.layers, place);
  place.require(points >= 1 && points <= 10'000'000, "train.points must be from 1 to 1e7, got {}",
                points);
  place.require(weights.physics >= 0 && weights.data >= 0 && weights.initial >= 0,
                "train.weights cannot be negative");
}

}  // namespace odeon
