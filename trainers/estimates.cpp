#include "odeon/trainers/estimates.h"

#include <algorithm>

namespace odeon {
namespace {

/// A value near zero can be well known and yet smaller than its error, so an error counts
/// only if it is also large on the scale of the start. `raw_error` is on that scale.
bool is_dwarfed(const Estimate& estimate, double raw_error) {
  const double ratio = estimate.standard_error / std::abs(estimate.value);
  return std::isinf(raw_error) || (ratio > 10 && raw_error > 0.05) || (ratio > 2 && raw_error > 1);
}

}  // namespace

std::vector<std::string> estimate_names(const FittedValue& fit) {
  const auto& definition = fit.definition();
  auto names = definition.column_names();
  if (definition.role != System::Role::Initial) return names;
  for (auto& name : names) name = definition.subject + name.substr(definition.name.size());
  return names;
}

std::vector<Estimate> estimates_of(const Model& model, const Tensor& variances, bool is_good_fit) {
  const auto raw_errors = variances.defined() ? to_vector(variances.sqrt()) : std::vector<double>();
  auto variable = weight_count(model.networks().weights);
  std::vector<Estimate> estimates;
  for (const auto& fit : model.fits()) {
    const auto values = to_vector(fit->value());
    const auto slopes = to_vector(fit->slope());
    const auto names = estimate_names(*fit);
    for (size_t i = 0; i < values.size(); ++i) {
      Estimate estimate{names[i % names.size()], fit->row_names()[i / names.size()], values[i]};
      if (fit->raw.requires_grad() && !raw_errors.empty()) {
        const double raw_error = raw_errors[variable++];
        if (std::isfinite(raw_error)) estimate.standard_error = std::abs(slopes[i]) * raw_error;
        // At a poor fit, a flat loss tells nothing of what the data could identify.
        if (is_good_fit && std::isinf(raw_error)) estimate.standard_error = INFINITY;
        estimate.unidentifiable = is_good_fit && is_dwarfed(estimate, raw_error);
      }
      if (fit->definition().role != System::Role::Embedding)
        estimates.push_back(std::move(estimate));
    }
  }
  return estimates;
}

}  // namespace odeon
