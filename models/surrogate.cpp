#include "odeon/models/surrogate.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numbers>

namespace odeon {
namespace {

void require_suitable(const System& system, const SurrogateOptions& options) {
  const auto& physics = system.options();
  system.require_no_algebraic("a surrogate");
  options.place.require(
      options.horizon.value_or(0) > 0,
      "a surrogate needs a positive train.horizon, the time that one step of it spans");
  physics.place.require(system.bound<Fit>().empty() && system.bound<Network>().empty() &&
                            system.bound<PerNode>().empty() &&
                            system.columns(System::Home::Input) == 0 && physics.is_smooth(),
                        "a surrogate is trained on constants, formulas and ranges alone; give it "
                        "steps when you predict");
  for (const auto& state : system.info().states) {
    physics.place.require(
        system.definitions()[with_role(System::Role::Initial, state.name)].binding.as<Range>() !=
            nullptr,
        "each step of a surrogate starts where the last ended, so the state '{}' needs a range",
        state.name);
  }
}

}  // namespace

FlowNetwork::FlowNetwork(std::shared_ptr<const System> system, const SurrogateOptions& options,
                         int64_t seed)
    : system_(std::move(system)), horizon_(options.horizon.value_or(0)) {
  require_suitable(*system_, options);
  for (const auto& name : system_->with_role_for_states(System::Role::Initial))
    axes_.push_back(&system_->definitions()[name]);
  std::ranges::copy_if(system_->bound<Range>(), std::back_inserter(axes_),
                       [](auto* axis) { return axis->role == System::Role::Value; });
  Numbers low;
  Numbers high;
  for (const auto* axis : axes_) {
    const auto& range = *axis->binding.as<Range>();
    low.insert(low.end(), axis->size, range.low);
    high.insert(high.end(), axis->size, range.high);
    periodic_.insert(periodic_.end(), axis->size, range.periodic ? 1 : 0);
  }
  low_ = register_buffer("low", to_tensor(low));
  high_ = register_buffer("high", to_tensor(high));
  fixed_ = register_buffer(
      "fixed",
      EpisodeInputs(system_, std::make_shared<Timeline>(Timeline::uniform(1, 0, Numbers{0})))
          .fixed());
  network = register_module(
      "network", std::make_shared<Mlp>(1 + std::ssize(low) + std::ranges::count(periodic_, 1),
                                       system_->states(), options.layers, make_generator(seed, 1)));
}

Tensor FlowNetwork::covers(const Tensor& values) const {
  const auto slack = 1e-9 * (high_ - low_);
  const auto inside =
      ((values >= low_ - slack) & (values <= high_ + slack)) | (to_indices(periodic_) == 1);
  return inside.to(at::kDouble).prod(1, true) != 0;
}

Point FlowNetwork::point(const Tensor& values) const {
  auto columns = fixed_.expand({values.size(0), -1}).unbind(1);
  for (int64_t column = 0; const auto* axis : axes_) {
    for (int64_t i = 0; i < axis->size; ++i) columns[axis->offset + i] = values.select(1, column++);
  }
  const auto none = values.narrow(1, 0, 0);
  return {at::zeros_like(values.narrow(1, 0, 1)), values.narrow(1, 0, system_->states()), none,
          at::stack(columns, 1), none};
}

Tensor FlowNetwork::forward(const Tensor& s, const Tensor& values) const {
  std::vector<Tensor> inputs{2 * s / horizon_ - 1};
  for (size_t i = 0; const auto& x : (2 * (values - low_) / (high_ - low_) - 1).split(1, 1)) {
    if (periodic_[i++] == 0) {
      inputs.push_back(x);
    } else {
      inputs.insert(inputs.end(), {(std::numbers::pi * x).sin(), (std::numbers::pi * x).cos()});
    }
  }
  const auto start = point(values);
  return start.state + s * (system_->rhs(start, {}) + s * network->forward(at::cat(inputs, 1)));
}

Surrogate::Surrogate(const Problem& problem, std::shared_ptr<const System> domain,
                     const SurrogateOptions& options, int64_t seed)
    : Model(problem, seed),
      flow_(register_module("flow",
                            std::make_shared<FlowNetwork>(std::move(domain), options, seed))) {
  flow_map(system());  // Refuses other physics now, and not at the first prediction.
}

Solution Surrogate::predict(const std::shared_ptr<const Timeline>& timeline,
                            const Execution& execution) const {
  return Solver(system(), networks(), solver_options(), execution, timeline, flow_map(system()))
      .solve(fitted(*timeline));
}

FlowMap Surrogate::flow_map(const std::shared_ptr<const System>& system) const {
  const auto& place = system->options().place;
  place.require(system->state_names() == flow_->system()->state_names() &&
                    system->states() == flow_->system()->states(),
                "the surrogate was trained on physics with other states");
  auto names = system->state_names();
  std::vector<std::string> ranges;
  for (const auto* axis : flow_->axes()) {
    const auto& range = *axis->binding.as<Range>();
    if (!range.periodic)
      ranges.push_back(fmt::format("{} from {:g} to {:g}", axis->subject, range.low, range.high));
    if (axis->role != System::Role::Value) continue;
    place.require(system->definitions().contains(axis->name) &&
                      system->definitions()[axis->name].size == axis->size &&
                      !system->depends_on({axis->name}, System::Home::State),
                  "the surrogate needs the parameter '{}', which must not depend on a state",
                  axis->name);
    names.push_back(axis->name);
  }
  const auto advance = [flow = flow_, system, names](const Point& begin, const Point& end,
                                                     const Tensor& h) {
    const auto values = system->values(names, begin, {});
    // The same derivative at both ends shows that the physics is the one it learned, and holds
    // still.
    const auto learned = flow->system()->rhs(flow->point(values), {});
    const auto mismatch =
        (system->rhs(begin, {}) - learned).abs() + (system->rhs(end, {}) - learned).abs();
    const auto agrees =
        (mismatch <= 1e-9 * (learned.abs() + begin.state.abs() / flow->horizon()).sum(1, true))
            .to(at::kDouble)
            .prod(1, true) != 0;
    return at::where(flow->covers(values) & agrees, flow->forward(h, values), NAN);
  };
  return {advance, fmt::format("the surrogate refuses: it knows {}, with all else as in "
                               "training and constant between switches",
                               fmt::join(ranges, ", "))};
}

}  // namespace odeon
