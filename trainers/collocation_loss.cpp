#include "odeon/trainers/collocation_loss.h"

#include "odeon/core/episodes/readout.h"
#include "odeon/core/system/system_ode.h"

namespace odeon {
namespace {

/// The signals are the time and the inputs, at the point and then at the start. The outputs are
/// the residual, the distance from the initial state, and the observed columns.
Step collocation_step(const Pinn& model, const Observations& observations) {
  const auto& system = *model.system();
  const auto networks = model.networks();
  const ColumnSelection observed(system, observations.names());
  return system.step(
      networks, 0, 2 * (1 + system.columns(System::Home::Input)),
      [&model, &system, networks, observed](const StepInputs& in) {
        const auto halves = in.signals.chunk(2, 1);
        const auto point_of = [&](const Tensor& signals, const Tensor& state) {
          return Point{signals.narrow(1, 0, 1), state, in.fitted, in.fixed, signals.slice(1, 1)};
        };
        const auto initial = system.values(system.with_role_for_states(System::Role::Initial),
                                           point_of(halves[1], {}), {});
        const Variable time(halves[0].narrow(1, 0, 1));
        const auto point = point_of(halves[0], model.forward(time.value(), initial));
        const auto rate = time.derivative(point.state, at::ones_like(point.time));
        return at::cat(
            {system.residual(point, rate, networks), point.state - initial,
             system.values(observed.names, point, networks).index_select(1, observed.positions)},
            1);
      });
}

}  // namespace

CollocationLoss::CollocationLoss(const Pinn& model, const Problem& problem,
                                 const TypicalPoints& typical, const TrainOptions& options,
                                 const Execution& execution)
    : model_(model),
      observations_(problem.observations.with(Role::Train)),
      episode_inputs_(problem.system, problem.outputs),
      rows_(model.fitted_rows(*problem.outputs)),
      start_(model.start()),
      end_(model.end()),
      options_(options.pinn),
      seed_(options.seed),
      rate_sizes_(typical.rate),
      state_sizes_(typical.spread),
      data_(Misfit::of(observations_, observation_sigmas(observations_))),
      scan_(collocation_step(model, observations_), execution),
      whole_team_(execution.team) {
  if (!episode_inputs_.has_columns()) {
    const Dynamics dynamics(ode_of(problem.system, model.networks()));
    const auto bounds =
        BreakFinder(dynamics, problem.solver.max_steps, execution)
            .smooth_spans(episode_inputs_.trajectories(), episode_inputs_.fitted_starts())[0];
    if (bounds.size() > 2) switches_.assign(bounds.begin() + 1, bounds.end() - 1);
  }
  draw_batch(options.pinn.points, -1);
}

std::vector<double> CollocationLoss::random_times(int64_t size, int64_t round) const {
  // One random point in each of `size` equal parts leaves no wide gap for a jump to hide in.
  const auto shares = (at::arange(size, at::kDouble) +
                       at::rand({size}, make_generator(seed_, 1000 + round), at::kDouble)) /
                      size;
  auto times = to_vector(start_ + (end_ - start_) * shares);
  // A network puts a jump halfway between the points around it, so these lie evenly on both sides.
  const double spacing = (end_ - start_) / static_cast<double>(size);
  for (const double time : switches_) {
    const auto next = std::llround((time - start_) / spacing);
    for (int64_t i = std::max<int64_t>(next - 3, 0); i < std::min<int64_t>(next + 3, size); ++i) {
      times[i] = time + (static_cast<double>(i - next) + 0.5) * spacing;
    }
  }
  return times;
}

void CollocationLoss::draw_batch(int64_t size, int64_t round) { use(random_times(size, round)); }

/// Half of the points stay evenly spread. The others are drawn in proportion to the residual.
void CollocationLoss::prepare(std::map<std::string, Tensor>& memory) {
  if (!options_.resample) return;
  if (!memory.contains("collocation")) {
    const at::NoGradGuard no_gradients;
    const auto candidates = random_times(10 * options_.points, -2);
    use(candidates);
    value();
    const auto sizes = (team_.join(outputs_)
                            .cpu()
                            .slice(0, 0, std::ssize(candidates))
                            .slice(1, 0, rate_sizes_.numel()) /
                        rate_sizes_)
                           .abs()
                           .sum(1)
                           .nan_to_num() +
                       1e-300;
    const auto drawn =
        sizes.multinomial((options_.points + 1) / 2, false, make_generator(seed_, 4));
    memory["collocation"] = at::cat({to_tensor(random_times(options_.points / 2 + 1, -1)),
                                     to_tensor(candidates).index_select(0, drawn)});
  }
  use(to_vector(memory.at("collocation")));
}

void CollocationLoss::use(std::vector<double> times) {
  const auto size = std::ssize(times);
  times.push_back(start_);
  times.insert(times.end(), observations_.timeline->times.begin(),
               observations_.timeline->times.end());
  const auto points = episode_inputs_.points(std::vector<int64_t>(times.size()), times);
  const auto signals = at::cat({points.time, points.inputs}, 1);
  team_ = whole_team_.for_items(std::ssize(times));
  const auto states = static_cast<double>(rate_sizes_.numel());
  const auto physics =
      (std::sqrt(options_.weights.physics / (states * static_cast<double>(size))) / rate_sizes_)
          .expand({size, -1});
  const auto initial = (std::sqrt(options_.weights.initial / states) / state_sizes_).unsqueeze(0);
  misfit_ = {at::block_diag({0 * physics, 0 * initial, data_.targets}),
             at::block_diag({physics, initial, std::sqrt(options_.weights.data) * data_.weights})};
  if (data_.logged.defined())
    misfit_.logged = at::constant_pad_nd(data_.logged, {2 * rate_sizes_.numel(), 0});
  const auto device = rows_.no_columns.device();
  misfit_ = misfit_.with([&](const Tensor& all) { return team_.own_rows(all).to(device); });
  schedule_ = single_steps(team_.own_rows(points.fixed),
                           team_.own_rows(at::cat({signals, signals[size].expand_as(signals)}, 1)));
  no_carry_ = rows_.no_columns.expand({schedule_->trajectories(), 0});
}

Tensor CollocationLoss::fitted() const {
  return model_.fitted(rows_).expand({no_carry_.size(0), -1});
}

Tensor CollocationLoss::value() {
  const auto [outputs, loss] = misfit_.score(scan_, no_carry_, fitted(), schedule_);
  outputs_ = outputs;
  return loss;
}

double CollocationLoss::rmse() const {
  const auto outputs = team_.join(outputs_);
  return data_.with([&](const Tensor& all) { return all.to(outputs.device()); })
      .rmse(outputs.slice(0, outputs.size(0) - data_.targets.size(0))
                .slice(1, 2 * rate_sizes_.numel()));
}

void CollocationLoss::linearise(NormalEquations& equations) {
  const auto links = model_.fitted_links(rows_);
  scan_.sensitivities(no_carry_, fitted(), schedule_, [&](const Sensitivities& block) {
    misfit_.add(block,
                {links.index.expand({block.results.numel(), -1}),
                 links.slope.expand({block.results.numel(), -1})},
                equations);
  });
}

}  // namespace odeon
