#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "odeon/core/options/setting.h"
#include "odeon/models/archive.h"
#include "odeon/trainers/loss.h"

namespace odeon {

/// One way of lowering an Objective. To add one, implement this and list it in optimizer.cpp.
///
/// All that it remembers between steps is in `memory`, so a checkpoint resumes it exactly. Its
/// vectors and matrices are on the device of the point, and its numbers on the CPU.
class Optimizer {
 public:
  Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  virtual std::string name() const = 0;
  virtual int64_t iterations() const = 0;
  /// Episodes or points in a step; 0 for all.
  virtual int64_t batch() const { return 0; }
  /// Whether a step needs Jacobians, and not only a gradient.
  virtual bool linearises() const { return false; }
  /// How many steps lie between two looks at the validation data.
  virtual int64_t validation_interval() const { return 10; }
  /// Whether the point with the lowest loss should be kept instead of the last.
  virtual bool keeps_best() const { return false; }

  virtual Evaluation begin(Objective& objective, const Tensor& point) const = 0;
  /// Replaces `current`. If there is no point in going on, leaves it and gives the reason.
  virtual std::optional<std::string> step(Objective& objective, Evaluation& current,
                                          int64_t iteration, Archive& memory) const = 0;
};

struct AdamOptions {
  int64_t iterations = 1000;
  double learning_rate = 0.005;
  std::optional<double> final_learning_rate;  ///< Reached along a half cosine.
  int64_t batch = 0;        ///< Episodes or collocation points per step; 0 for all.
  double weight_decay = 0;  ///< Times the squared weights, added to the loss.
  Place place;
};

struct LbfgsOptions {
  int64_t iterations = 500;
  int64_t history = 50;  ///< Steps remembered; more converges sooner and costs memory.
  double weight_decay = 0;
  Place place;
};

struct LevenbergMarquardtOptions {
  int64_t iterations = 200;
  /// By default, weights are instead held near their start, as firmly as the data are noisy.
  std::optional<double> weight_decay;
  /// Stops once three steps in a row lower the loss by less than this share: 1e-3 by default, or
  /// 1e-8 where there are no weights.
  std::optional<double> tolerance;
  Place place;
  double hold = 0;  ///< Weights are held near their start at least this firmly.
};

/// Kingma and Ba (2015). A step into NaN is taken back, and the rate halved.
std::shared_ptr<const Optimizer> make_adam(const AdamOptions& options = {});
/// Nocedal and Wright, algorithms 7.4 and 3.5. No test in it depends on the scale of the loss, and
/// the line search backs away from NaN.
std::shared_ptr<const Optimizer> make_lbfgs(const LbfgsOptions& options = {});
/// Gauss-Newton steps, damped by Nielsen's rule.
std::shared_ptr<const Optimizer> make_levenberg_marquardt(
    const LevenbergMarquardtOptions& options = {});

/// The most variables that a dense Gauss-Newton matrix is formed for.
constexpr int64_t kMostDenseVariables = 15'000;

/// Reads one item of `train.optimizers`, such as `adam: {iterations: 300}` or just `lbfgs`.
std::shared_ptr<const Optimizer> read_optimizer(const Setting& item);

}  // namespace odeon
