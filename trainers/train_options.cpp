#include "odeon/trainers/train_options.h"

#include <algorithm>

namespace odeon {
namespace {

PinnKind read_pinn_kind(const Setting& block) {
  if (block["horizon"].given()) return PinnKind::Surrogate;
  // Any setting that only a single network has asks for one.
  const auto keys = {"network", "initial", "points", "resample", "weights", "optimizers"};
  auto kind = std::ranges::any_of(keys, [&](const char* key) { return block[key].given(); })
                  ? PinnKind::Single
                  : PinnKind::Windows;
  block["windows"].read(kind, {"auto", "1"});
  for (const auto* key : std::span(keys).first(keys.size() - 1)) {
    block[key].place().require(kind == PinnKind::Single || !block[key].given(),
                               "train.{} belongs to a single network, train.windows: 1", key);
  }
  return kind;
}

void read_pinn_options(const Setting& block, PinnOptions& options) {
  options.kind = read_pinn_kind(block);
  block["tolerance"].read(options.tolerance);
  if (options.kind == PinnKind::Windows) {
    block["units"].read(options.units);
  } else if (options.kind == PinnKind::Surrogate) {
    options.surrogate.place = block.place();
    read_options(block["network"], options.surrogate.layers);
    block["horizon"].read(options.surrogate.horizon);
    block["points"].read(options.points);
  } else {
    read_options(block["network"], options.network.layers);
    block["initial"].read(options.network.initial, {"exact", "soft"});
    block["points"].read(options.points);
    block["resample"].read(options.resample);
    block["weights"]["physics"].read(options.weights.physics);
    block["weights"]["data"].read(options.weights.data);
    block["weights"]["initial"].read(options.weights.initial);
  }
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
  if (options.method == TrainingMethod::Pinn) {
    read_pinn_options(block, options.pinn);
  } else {
    block["ensemble"].read(options.ensemble);
  }
  if (options.method == TrainingMethod::Ude || options.pinn.kind == PinnKind::Windows) {
    block["validation"].read(options.validation);
    block["patience"].read(options.patience);
    block["segment"].read(options.segment);
    block["half_life"].read(options.half_life);
    if (block["starts"].given()) block["starts"].get(options.starts);
  }
}

void validate(const TrainOptions& options) {
  const auto& place = options.place;
  place.require(options.target_rmse.value_or(1) > 0 && options.half_life.value_or(1) > 0,
                "train.target_rmse and train.half_life must be positive");
  place.require(options.validation.value_or(0) >= 0 && options.validation.value_or(0) <= 0.5,
                "train.validation must be from 0 to 0.5");
  place.require(options.patience >= 1 && options.segment.value_or(0) >= 0,
                "train.patience must be positive, and train.segment not negative");
  place.require(options.starts >= 1, "train.starts must be positive, got {}", options.starts);
  place.require(options.ensemble >= 1 && options.ensemble <= 1000,
                "train.ensemble must be from 1 to 1000, got {}", options.ensemble);
  const auto& [kind, tolerance, units, network, surrogate, points, resample, weights] =
      options.pinn;
  validate(network.layers, place);
  validate(surrogate.layers, place);
  place.require(tolerance > 0, "train.tolerance must be positive, got {}", tolerance);
  place.require(units >= 8 && units <= 200, "train.units must be from 8 to 200, got {}", units);
  place.require(options.method == TrainingMethod::Ude || kind != PinnKind::Windows ||
                    options.precision == Precision::Float64,
                "windows are solved in float64; for float32, set train.windows: 1");
  place.require(points >= 1 && points <= 10'000'000, "train.points must be from 1 to 1e7, got {}",
                points);
  place.require(weights.physics >= 0 && weights.data >= 0 && weights.initial >= 0,
                "train.weights cannot be negative");
}

}  // namespace odeon
