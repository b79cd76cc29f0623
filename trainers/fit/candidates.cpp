#include "odeon/trainers/fit/candidates.h"

#include <torch/csrc/autograd/autograd.h>

#include <map>

#include "odeon/core/episodes/readout.h"
#include "odeon/trainers/misfit.h"

namespace odeon {
namespace {

std::vector<int64_t> rows_where(const Tensor& flags) {
  const auto rows = flags.nonzero().view(-1).contiguous();
  return {rows.const_data_ptr<int64_t>(), rows.const_data_ptr<int64_t>() + rows.numel()};
}

}  // namespace

SearchSpace::SearchSpace(const Model& model) : model_(model) {
  /// A value without a bound behaves like its logarithm down to this share of its start.
  constexpr double kLinearShare = 0.02;
  Numbers is_free;
  Numbers is_unbounded;
  Numbers signs;
  for (const auto& fit : model.fits()) {
    const auto& options = *fit->definition().binding.as<Fit>();
    for (const double start : to_vector(fit->value_at(at::zeros_like(fit->raw[0])))) {
      is_free.push_back(fit->raw.requires_grad() ? 1 : 0);
      is_unbounded.push_back(options.min || options.max ? 0 : 1);
      signs.push_back(start);
    }
  }
  is_free_ = to_tensor(is_free) == 1;
  is_unbounded_ = to_tensor(is_unbounded) == 1;
  signs_ = to_tensor(signs).sign();
  widths_ = at::where(signs_ == 0, 1, at::full_like(signs_, kLinearShare));
}

Tensor SearchSpace::from_raw(const Tensor& raw) const {
  return at::where(is_unbounded_, ((raw + signs_) / widths_).asinh(), raw);
}

Tensor SearchSpace::to_raw(const Tensor& points) const {
  return at::where(is_unbounded_, widths_ * points.sinh() - signs_, points);
}

Tensor SearchSpace::values(const Tensor& points) const {
  const auto raw = to_raw(points);
  std::vector<Tensor> columns;
  for (int64_t first = 0; const auto& fit : model_.fits()) {
    columns.push_back(fit->value_at(raw.narrow(1, first, fit->raw.size(1))));
    first += fit->raw.size(1);
  }
  return at::cat(columns, 1);
}

Tensor SearchSpace::slopes(const Tensor& points) const {
  const at::AutoGradMode recording(true);
  const auto variable = points.detach().requires_grad_();
  return torch::autograd::grad({values(variable).sum()}, {variable})[0] * is_free_;
}

Tensor SearchSpace::draw(int64_t count, double reach, bool flips,
                         const at::Generator& generator) const {
  constexpr double kFlipped = 0.15;
  const auto uniform = [&] { return at::rand({count, size()}, generator, at::kDouble); };
  const auto strata = uniform().argsort(int64_t{0});
  const auto unit = (strata + uniform()) / static_cast<double>(count);
  const auto points = from_raw(at::zeros({1, size()}, at::kDouble)) + reach * (2 * unit - 1);
  return flips ? at::where(is_unbounded_ & (uniform() < kFlipped), -points, points) : points;
}

Candidates Candidates::select(const std::vector<int64_t>& rows) const {
  Candidates chosen{.points = points.index_select(0, to_indices(rows)),
                    .losses = losses.index_select(0, to_indices(rows))};
  for (const auto row : rows) chosen.subjects.push_back(subjects[row]);
  return chosen;
}

/// A copy of its subject's episodes for each candidate.
class BatchDescent::Batch {
 public:
  Batch(const BatchDescent& descent, const Observations& observations,
        const std::vector<int64_t>& subjects)
      : descent_(descent), candidates_(std::ssize(subjects)) {
    std::map<int64_t, std::vector<Observations::Piece>> of_subjects;
    for (int64_t n = 0; const auto& episode : observations.timeline->episodes)
      of_subjects[descent.subject_of_(episode)].push_back(observations.piece(n++));
    std::vector<Observations::Piece> pieces;
    std::vector<int64_t> owners;
    for (int64_t candidate = 0; const auto subject : subjects) {
      std::ranges::copy(of_subjects[subject], std::back_inserter(pieces));
      owners.resize(pieces.size(), candidate++);
    }
    const auto copies = observations.gather(pieces);
    of_episodes_ = to_indices(owners);
    of_samples_ = of_episodes_.index_select(0, to_indices(copies.timeline->episode_of_samples()));
    misfit_ = Misfit::of(copies, descent.options_.sigmas);
    const auto present = (misfit_.weights != 0).to(at::kDouble);
    counts = by_candidate(present).clamp_min(1);
    misfit_.weights =
        present / descent.options_.sigmas / counts.index_select(0, of_samples_).sqrt().unsqueeze(1);
    solver_ = descent.solver_.on(copies.timeline);
    readout_ = std::make_unique<Readout>(descent.model_.system(), solver_->episode_inputs(),
                                         descent.model_.networks(), copies.names(),
                                         descent.options_.execution);
  }

  Tensor losses(const Tensor& points) const {
    const auto fitted = descent_.space_.values(points).index_select(0, of_episodes_);
    const auto states =
        solver_->trial(fitted, {}, {.most_steps = descent_.options_.most_steps}).states;
    const auto residuals = misfit_.residuals((*readout_)(states, fitted).contiguous());
    return by_candidate(residuals.square().view_as(misfit_.weights)).nan_to_num(INFINITY, INFINITY);
  }

  /// J'J and J'r for each candidate. They are zero for one that has no finite derivatives.
  std::pair<Tensor, Tensor> linearise(const Tensor& points) const {
    const auto size = points.size(1);
    const auto fitted = descent_.space_.values(points).index_select(0, of_episodes_);
    auto sums = at::zeros({candidates_, size, size + 1}, at::kDouble);
    solver_->sensitivities(fitted, {}, [&](const Sensitivities& states) {
      const auto [rows, positions, residuals, jacobian] =
          misfit_.linearise((*readout_)(states, fitted));
      const auto owners = of_samples_.index_select(0, states.results.index_select(0, rows));
      add_products(owners, jacobian.contiguous(), residuals, sums);
    });
    const auto slopes = descent_.space_.slopes(points);
    sums *= slopes.unsqueeze(2) * at::constant_pad_nd(slopes, {0, 1}, 1).unsqueeze(1);
    sums = at::where(sums.isfinite().flatten(1).all(1).view({-1, 1, 1}), sums, 0);
    return {sums.narrow(2, 0, size), sums.select(2, size)};
  }

  Tensor counts;  ///< Of each candidate's residuals.

 private:
  Tensor by_candidate(const Tensor& of_samples) const {
    return at::zeros({candidates_}, at::kDouble).index_add_(0, of_samples_, of_samples.sum(1));
  }

  static void add_products(const Tensor& owners, const Tensor& jacobian, const Tensor& residuals,
                           const Tensor& sums) {
    const auto size = jacobian.size(1);
    const auto owner = owners.accessor<int64_t, 1>();
    const auto residual = residuals.accessor<double, 1>();
    auto* all = sums.data_ptr<double>();
    const auto* row = jacobian.const_data_ptr<double>();
    for (int64_t r = 0; r < owner.size(0); ++r, row += size) {
      auto* sum = all + owner[r] * size * (size + 1);
      for (int64_t i = 0; i < size; ++i, sum += size + 1) {
        for (int64_t j = 0; j < size; ++j) sum[j] += row[i] * row[j];
        sum[size] += row[i] * residual[r];
      }
    }
  }

  const BatchDescent& descent_;
  int64_t candidates_;
  Tensor of_episodes_;  ///< The candidate of each.
  Tensor of_samples_;
  Misfit misfit_;
  std::shared_ptr<const Integrator> solver_;
  std::unique_ptr<Readout> readout_;
};

void BatchDescent::evaluate(const Observations& observations, Candidates& candidates) const {
  const at::NoGradGuard no_gradients;
  candidates.losses = Batch(*this, observations, candidates.subjects).losses(candidates.points);
}

void BatchDescent::descend(const Observations& observations, bool is_warm_up,
                           Candidates& candidates) const {
  constexpr double kLongestMove = 1;
  /// How far the truth is expected from a candidate, squared.
  constexpr double kPriorVariance = 4;
  constexpr double kStallsToStop = 4;
  const at::NoGradGuard no_gradients;
  const int iterations = is_warm_up ? 15 : 50;
  const double tolerance = is_warm_up ? 1e-2 : 1e-3;
  evaluate(observations, candidates);
  auto active = rows_where(candidates.losses.isfinite());
  const auto dampings = at::full({candidates.size()}, 1e-2, at::kDouble);
  for (int iteration = 0; iteration < iterations && !active.empty();) {
    auto own = candidates.select(active);
    const Batch batch(*this, observations, own.subjects);
    auto damping = dampings.index_select(0, to_indices(active));  // A share of the stiffest.
    auto stalls = at::zeros_like(damping);
    // A new batch costs about as much as an iteration, so it waits until a third have stopped.
    for (;
         iteration < iterations && 3 * (stalls >= kStallsToStop).sum().item<int64_t>() < own.size();
         ++iteration) {
      const auto [matrix, gradient] = batch.linearise(own.points);
      auto added = damping * matrix.diagonal(0, 1, 2).amax(1) + 1e-300;
      if (is_warm_up) added += own.losses / (batch.counts * kPriorVariance);
      const auto damped = matrix + added.view({-1, 1, 1}) * at::eye(space_.size(), at::kDouble);
      auto move =
          std::get<0>(at::linalg_solve_ex(damped, -gradient.unsqueeze(2))).squeeze(2).nan_to_num();
      move *= (kLongestMove / move.abs().amax(1, true)).clamp_max(1);
      const auto losses = batch.losses(own.points + move);
      const auto is_better = losses < own.losses;
      const auto gains_much = losses < (1 - tolerance) * own.losses;
      own.points = at::where(is_better.unsqueeze(1), own.points + move, own.points);
      own.losses = at::minimum(losses, own.losses);
      damping = at::where(is_better, damping / 8, damping * 8).clamp_min(1e-12);
      stalls = at::where(gains_much, 0, stalls + 1);
    }
    candidates.points.index_copy_(0, to_indices(active), own.points);
    candidates.losses.index_copy_(0, to_indices(active), own.losses);
    dampings.index_copy_(0, to_indices(active), damping);
    std::vector<int64_t> remaining;
    for (const auto row : rows_where(stalls < kStallsToStop)) remaining.push_back(active[row]);
    active = std::move(remaining);
  }
}

}  // namespace odeon
