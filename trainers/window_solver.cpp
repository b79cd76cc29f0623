#include "odeon/trainers/window_solver.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "odeon/core/system/system_ode.h"

namespace odeon {
namespace {

constexpr int kMostNewtonSteps = 10;
constexpr size_t kMostWindows = 20'000;
constexpr int64_t kMostSwitches = 1'000'000;
/// Where the states rest, the residual allows any length, but their sensitivities still move.
constexpr double kFewestWindows = 8;

/// The carry is the states and their rates; the signals are the time and the inputs.
Step residual_step(const std::shared_ptr<const System>& system, const Networks& networks) {
  const auto count = system->states();
  return system->step(networks, 2 * count, 1 + system->columns(System::Home::Input),
                      [=](const StepInputs& in) {
                        const Point point{in.signals.narrow(1, 0, 1), in.carry.narrow(1, 0, count),
                                          in.fitted, in.fixed, in.signals.slice(1, 1)};
                        return system->residual(point, in.carry.slice(1, count), networks);
                      });
}

Tensor least_squares(const Tensor& matrix, const Tensor& right) {
  return std::get<0>(at::linalg_lstsq(matrix, right, std::nullopt, "gels"));
}

}  // namespace

struct WindowSolver::Shared {
  Shared(const WindowedPinn& model, double its_tolerance, const Execution& execution)
      : system(model.system()),
        networks(model.networks()),
        features(model.features()),
        tolerance(its_tolerance),
        finder(Dynamics(ode_of(system, networks)), kMostSwitches, execution),
        scan(residual_step(system, networks), execution) {
    const auto points = 2 * features.gains.numel();
    positions =
        (1 - (std::numbers::pi * (at::arange(points, at::kDouble) + 0.5) / points).cos()) / 2;
    values = features.values(positions);
    slopes = features.slopes(positions);
    ends = at::cat(
        {features.values(at::ones({1}, at::kDouble)), features.slopes(to_tensor(Numbers{0, 1}))});
    // The units are nearly dependent. Steps are taken in combinations of them that are not.
    const auto [left, sizes, right] = at::linalg_svd(slopes, false);
    const auto rank = (sizes > 1e-13 * sizes[0]).sum().item<int64_t>();
    basis = right.slice(0, 0, rank).t() / sizes.slice(0, 0, rank);
    basis_values = values.mm(basis).view({points, 1, rank, 1});
    basis_slopes = slopes.mm(basis).view({points, 1, rank, 1});
  }

  std::shared_ptr<const System> system;
  Networks networks;
  WindowFeatures features;
  double tolerance;
  mutable BreakFinder finder;
  Scan scan;
  Tensor positions, values, slopes;
  Tensor ends;  ///< The features at s = 1, then their slopes at 0 and at 1.
  Tensor basis, basis_values, basis_slopes;
};

/// One episode's way through its windows.
class WindowSolver::March {
 public:
  March(const Shared& shared, const EpisodeInputs& episode_inputs, int64_t episode,
        const Tensor& fitted, Tensor initial, Tensor initial_jacobian)
      : shared_(shared),
        episode_inputs_(episode_inputs),
        episode_(episode),
        count_(initial.numel()),
        points_(shared.positions.numel()),
        fitted_(fitted.expand({points_, -1})),
        state_(std::move(initial)),
        sensitivity_(std::move(initial_jacobian)) {}

  /// `stops` are the start, the switches and the end.
  Marched run(const std::vector<double>& stops) {
    const double span = stops.back() - stops.front();
    auto& bounds = result_.windows.bounds = {stops.front()};
    double length = span / kFewestWindows;
    for (size_t stop = 1; stop < stops.size() && !result_.failure; ++stop) {
      if (stop > 1 && sensitivity_.defined() && shared_.finder.depends_on_fitted()) {
        shift_ = shared_.finder.shift(bounds.back(), episode_inputs_.fixed().narrow(0, episode_, 1),
                                      fitted_.narrow(0, 0, 1))[0];
      }
      while (bounds.back() < stops[stop] && !result_.failure) {
        const double left = stops[stop] - bounds.back();
        const double pieces = std::ceil(left / length - 1e-9);
        const double end = pieces <= 1 ? stops[stop] : bounds.back() + left / pieces;
        const double tried = end - bounds.back();
        const double ratio = fit_window(bounds.back(), end);
        // A smooth residual falls with about the tenth power of the length.
        const double factor = std::clamp(0.9 * std::pow(ratio, -0.1), 0.3, 2.0);
        length =
            std::min(ratio <= 1 && factor >= 1 ? std::max(length, tried * factor) : tried * factor,
                     span / kFewestWindows);
        if (length < 1e-13 * std::max(span, std::abs(end)))
          fail("its windows shrank to nothing, as they do where a solution blows up or jumps");
        if (bounds.size() > kMostWindows)
          fail(fmt::format("it needs more than {} windows", kMostWindows));
      }
    }
    return finish();
  }

 private:
  struct Linearised {
    Tensor residual;  ///< `[points, states]`, scaled so that 1 is the size of the state.
    Tensor
        pointwise;  ///< Its Jacobian at each point, along weights, fitted values, states and rates.
    Tensor matrix;  ///< Its Jacobian along the basis.
  };

  void fail(std::string cause) {
    result_.failure = {episode_, result_.windows.bounds.back(), std::move(cause)};
  }

  Linearised linearise(const std::shared_ptr<const Schedule>& schedule, const Tensor& weights,
                       double length) const {
    const auto states = state_ + shared_.values.mm(weights);
    Linearised at{at::empty({points_, count_}, at::kDouble)};
    shared_.scan.sensitivities(at::cat({states, shared_.slopes.mm(weights) / length}, 1), fitted_,
                               schedule, [&](const Sensitivities& block) {
                                 if (!at.pointwise.defined())
                                   at.pointwise = at::empty(
                                       {points_, count_, block.jacobian.size(2)}, at::kDouble);
                                 at.residual.index_copy_(0, block.results, block.values);
                                 at.pointwise.index_copy_(0, block.results, block.jacobian);
                               });
    // A state at rest at zero has no size of its own, and borrows a little from the others.
    const auto own = states.abs().amax(0);
    const auto largest = own.max().item<double>();
    const auto sizes = own + 1e-3 * (largest > 0 ? std::min(largest, 1.0) : 1);
    const auto scale = length / (at.pointwise.slice(2, -count_).abs() * sizes).amax(2);
    at.residual *= scale;
    at.pointwise *= scale.unsqueeze(2);
    at.matrix =
        at::addcmul(at.pointwise.slice(2, -2 * count_, -count_).unsqueeze(2) * shared_.basis_values,
                    at.pointwise.slice(2, -count_).unsqueeze(2), shared_.basis_slopes, 1 / length)
            .view({points_ * count_, -1});
    return at;
  }

  /// Gives the residual as a share of what is allowed, and keeps the window if that is at most 1.
  double fit_window(double from, double to) {
    const auto points = episode_inputs_.points(std::vector(points_, episode_),
                                               to_vector(from + (to - from) * shared_.positions));
    const auto schedule = single_steps(points.fixed, at::cat({points.time, points.inputs}, 1));
    auto weights = at::zeros({shared_.basis.size(0), count_}, at::kDouble);
    double ratio = INFINITY;
    for (int step = 0; step < kMostNewtonSteps; ++step, ++result_.iterations) {
      const auto at = linearise(schedule, weights, to - from);
      const double before =
          std::exchange(ratio, at.residual.abs().max().item<double>() / shared_.tolerance);
      if (!std::isfinite(ratio) || !std::isfinite(at.matrix.sum().item<double>())) return INFINITY;
      // Once steps stop paying, what is left is the network's own limit.
      const bool settled = ratio < 0.03 || (step > 1 && ratio > 0.3 * before);
      if (ratio <= 1 && (settled || step + 1 == kMostNewtonSteps)) keep(at, weights, from, to);
      if (settled) break;
      weights =
          weights -
          shared_.basis.mm(least_squares(at.matrix, at.residual.view({-1, 1})).view({-1, count_}));
    }
    return ratio;
  }

  void keep(const Linearised& at, const Tensor& weights, double from, double to) {
    const auto ends = shared_.ends.mm(weights);
    if (sensitivity_.defined()) follow_sensitivity(at, ends[1] / (to - from));
    result_.windows.bounds.push_back(to);
    result_.history.emplace_back(result_.iterations, at.residual.square().mean().item<double>());
    initials_.push_back(std::exchange(state_, state_ + ends[0]));
    weights_.push_back(weights);
    last_rate_ = ends[2] / (to - from);
  }

  /// The weights keep the residual at zero as the unknowns move, which gives their derivatives.
  void follow_sensitivity(const Linearised& at, const Tensor& first_rate) {
    const auto columns = sensitivity_.size(1);
    if (shift_.defined()) {
      const auto shift =
          at::constant_pad_nd(std::exchange(shift_, {}), {columns - fitted_.size(1), 0});
      sensitivity_ = sensitivity_ + (last_rate_ - first_rate).outer(shift);
    }
    const auto push = at.pointwise.slice(2, 0, columns) +
                      at::matmul(at.pointwise.slice(2, -2 * count_, -count_), sensitivity_);
    const auto of_weights = -shared_.basis.mm(
        least_squares(at.matrix, push.reshape({-1, columns})).reshape({-1, count_ * columns}));
    initial_sensitivities_.push_back(sensitivity_.flatten());
    weight_sensitivities_.push_back(of_weights);
    sensitivity_ =
        sensitivity_ + shared_.ends.slice(0, 0, 1).mm(of_weights).view({count_, columns});
  }

  Marched finish() {
    auto& windows = result_.windows;
    if (initials_.empty()) {  // An episode without length is one window that stands still.
      windows.bounds.push_back(windows.bounds.back());
      initials_ = {state_};
      weights_ = {at::zeros({shared_.basis.size(0), count_}, at::kDouble)};
      if (sensitivity_.defined()) initial_sensitivities_ = {sensitivity_.flatten()};
      if (sensitivity_.defined())
        weight_sensitivities_ = {
            at::zeros({shared_.basis.size(0), sensitivity_.numel()}, at::kDouble)};
    }
    windows.initial = at::stack(initials_);
    windows.weights = at::stack(weights_);
    if (sensitivity_.defined()) {
      const Windows derivatives{windows.bounds, at::stack(initial_sensitivities_),
                                at::stack(weight_sensitivities_)};
      result_.jacobian =
          derivatives.states(shared_.features, episode_inputs_.timeline().times_of(episode_))
              .unflatten(1, sensitivity_.sizes());
    }
    return std::move(result_);
  }

  const Shared& shared_;
  const EpisodeInputs& episode_inputs_;
  int64_t episode_;
  int64_t count_;
  int64_t points_;
  Tensor fitted_;
  Tensor state_;
  Tensor sensitivity_;  ///< Of `state_`, if it is followed.
  Tensor shift_;        ///< Of the switch that the next window starts at, if it moves.
  Tensor last_rate_;
  std::vector<Tensor> initials_, weights_, initial_sensitivities_, weight_sensitivities_;
  Marched result_;
};

WindowSolver::WindowSolver(const WindowedPinn& model, double tolerance, const Execution& execution,
                           std::shared_ptr<const Timeline> timeline)
    : shared_(std::make_shared<const Shared>(model, tolerance, execution)),
      episode_inputs_(std::make_shared<const EpisodeInputs>(model.system(), std::move(timeline))) {}

std::shared_ptr<const Integrator> WindowSolver::on(std::shared_ptr<const Timeline> timeline) const {
  const auto other = std::make_shared<WindowSolver>(*this);
  other->episode_inputs_ =
      std::make_shared<const EpisodeInputs>(shared_->system, std::move(timeline));
  return other;
}

void WindowSolver::march(const Tensor& fitted, bool with_jacobian,
                         const std::function<void(int64_t, Marched&)>& receive) const {
  const at::NoGradGuard no_gradients;
  const auto initial = episode_inputs_->initial_states(fitted);
  const auto of_initial = with_jacobian ? episode_inputs_->initial_jacobian(fitted) : Tensor();
  const auto weights = weight_count(shared_->networks.weights);
  for (int64_t n = 0;
       const auto& stops : shared_->finder.smooth_spans(episode_inputs_->trajectories(), fitted)) {
    const auto jacobian = with_jacobian
                              ? at::zeros({initial.size(1), weights + fitted.size(1)}, at::kDouble)
                              : Tensor();
    if (of_initial.defined()) jacobian.slice(1, weights).copy_(of_initial[n]);
    auto marched = March(*shared_, *episode_inputs_, n, fitted.detach().slice(0, n, n + 1),
                         initial[n], jacobian)
                       .run(stops);
    receive(n++, marched);
  }
}

Solution WindowSolver::trial(const Tensor& fitted, const SquaredLoss& loss,
                             const TrialOptions& /*options*/) const {
  const auto& parameters = shared_->networks.weights;
  const bool with_gradient =
      at::GradMode::is_enabled() && (fitted.requires_grad() || !parameters.empty());
  Solution solution;
  std::vector<Tensor> states;
  march(fitted, with_gradient, [&](int64_t n, Marched& marched) {
    if (marched.failure) solution.failures.push_back(*marched.failure);
    states.push_back(
        marched.windows.states(shared_->features, episode_inputs_->timeline().times_of(n)) *
        (marched.failure ? NAN : 1));
    if (!with_gradient) return;
    // Zero in value, this gives autograd the first derivatives.
    const at::AutoGradMode recording(true);
    std::vector<Tensor> unknowns;
    for (const auto& parameter : parameters) unknowns.push_back(parameter.flatten());
    unknowns.push_back(fitted[n]);
    const auto all = at::cat(unknowns);
    states.back() = states.back() + at::matmul(marched.jacobian, all - all.detach());
  });
  solution.states = at::cat(states);
  if (!loss.empty()) solution.loss = loss(solution.states);
  return solution;
}

int64_t WindowSolver::sensitivities(const Tensor& fitted, const Tensor& /*starts*/,
                                    const SensitivityConsumer& consumer) const {
  const auto& timeline = episode_inputs_->timeline();
  march(fitted, true, [&](int64_t n, Marched& marched) {
    if (marched.failure) require_success(timeline, {*marched.failure});
    consumer({at::arange(timeline.first_sample[n], timeline.first_sample[n + 1]),
              marched.windows.states(shared_->features, timeline.times_of(n)), marched.jacobian});
  });
  return 0;
}

}  // namespace odeon
