#include "odeon/trainers/estimates.h"

#include "odeon/trainers/uncertainty.h"

namespace odeon {

std::vector<Estimate> estimates_of(const Model& model, const std::shared_ptr<Loss>& loss) {
  std::vector<double> raw_errors;
  const auto weights = weight_count(model.networks().weights);
  Objective objective(loss, model.trainable());
  if (const auto point = objective.point(); loss && point.numel() > weights) {
    const auto equations = objective.linearise(point);
    if (equations.matrix.isfinite().all().item<bool>())
      raw_errors = standard_errors(equations, weights);
  }
  std::vector<Estimate> estimates;
  auto raw_error = raw_errors.begin();
  for (const auto& fit : model.fits()) {
    const auto values = to_vector(fit->value());
    const auto slopes = to_vector(fit->slope());
    const auto& definition = fit->definition();
    const auto names = definition.column_names();
    for (size_t i = 0; i < values.size(); ++i) {
      const auto& name = names[i % names.size()];
      Estimate estimate{definition.role == System::Role::Initial
                            ? definition.subject + name.substr(definition.name.size())
                            : name,
                        fit->row_names()[i / names.size()], values[i]};
      if (fit->raw.requires_grad() && !raw_errors.empty()) {
        estimate.standard_error =
            std::isinf(*raw_error) ? INFINITY : std::abs(slopes[i]) * *raw_error;
        estimate.unidentifiable = std::isinf(*raw_error);
        ++raw_error;
      }
      if (definition.role != System::Role::Embedding) estimates.push_back(std::move(estimate));
    }
  }
  return estimates;
}

}  // namespace odeon
