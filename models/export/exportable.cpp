#include "odeon/models/export/exportable.h"

#include <algorithm>

#include "odeon/models/ude.h"

namespace odeon {

std::shared_ptr<const Timeline> first_episodes(const Timeline& all) {
  auto first = std::make_shared<Timeline>(Timeline{.nodes = all.nodes});
  for (const auto& episode : all.episodes) {
    if (episode.number == 0) first->add(episode, {});
  }
  return first;
}

bool is_read(const System& system, const Definition& definition) {
  const auto position = system.definitions().position(definition.name);
  return std::ranges::any_of(system.definitions().all, [&](const Definition& other) {
    return std::ranges::contains(other.needs, position);
  });
}

void require_exportable(const Problem& problem) {
  const auto& system = *problem.system;
  const bool has_later_episodes =
      first_episodes(*problem.outputs)->size() < problem.outputs->size();
  for (const auto& definition : system.definitions().all) {
    const auto& place = definition.binding.place;
    if (definition.role != System::Role::Initial) {
      const auto* fit = definition.binding.as<Fit>();
      place.require(fit == nullptr || !fit->per_episode || !has_later_episodes,
                    "'{}' is fitted per episode, so the model cannot be exported", definition.name);
    } else if (is_read(system, definition)) {
      place.require(
          definition.home == System::Home::Fixed || definition.home == System::Home::Fitted,
          "given states could not replace initial({}), which is a formula, so the model "
          "cannot be exported",
          definition.subject);
    }
  }
}

bool may_be_stiff(const Model& model, const Problem& problem, const Execution& execution) {
  // The stiff method grows with the cube of the states. A larger system gets it only if its own
  // episodes need it.
  constexpr int64_t kMostStatesAlwaysStiff = 4;
  const auto* ude = model.as<Ude>();
  if (ude == nullptr) return false;
  return ude->solver_options().step || model.system()->states() <= kMostStatesAlwaysStiff ||
         ude->predict(problem.outputs, execution).method->is_stiff();
}

}  // namespace odeon
