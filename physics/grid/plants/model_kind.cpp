#include "odeon/physics/grid/plants/model_kind.h"

#include <ranges>

#include "odeon/core/error.h"

namespace odeon::grid {

std::vector<std::string> ModelKind::field_names() const {
  std::vector<std::string> names;
  for (const auto word : std::views::split(fields, ' '))
    names.emplace_back(word.begin(), word.end());
  return names;
}

const ModelKind& classical_kind() { return machine_kinds().front(); }

const ModelKind* find_model_kind(const std::string& name) {
  for (const auto kinds :
       {machine_kinds(), exciter_kinds(), governor_kinds(), stabiliser_kinds()}) {
    for (const auto& kind : kinds) {
      if (kind.name == lower_case(name)) return &kind;
    }
  }
  return nullptr;
}

Phasor to_rotor(const Phasor& value, const Tensor& angle) {
  const auto sine = angle.sin();
  const auto cosine = angle.cos();
  return {value.re * sine - value.im * cosine, value.re * cosine + value.im * sine};
}

Phasor to_network(const Phasor& value, const Tensor& angle) {
  const auto sine = angle.sin();
  const auto cosine = angle.cos();
  return {value.re * sine + value.im * cosine, value.im * sine - value.re * cosine};
}

}  // namespace odeon::grid
