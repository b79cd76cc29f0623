#include "tests/agreement.h"

#include "odeon/trainers/collocation_loss.h"
#include "odeon/trainers/data_loss.h"

namespace odeon::test {

Objective objective_of(const Study& study, const Execution& execution) {
  const auto& observations = study.problem.observations;
  std::shared_ptr<Loss> loss;
  if (const auto* pinn = study.model->as<Pinn>()) {
    loss = std::make_shared<CollocationLoss>(
        *pinn, study.problem, TypicalPoints(study.problem, observations, {Backend::Eager}),
        study.config.train, execution);
  } else {
    loss = std::make_shared<DataLoss>(
        DataLoss::Setup{study.model.get(),
                        study.model->as<Ude>()->solver(observations.timeline, execution),
                        execution},
        DataShare(observations, {observation_sigmas(observations)}));
  }
  return {loss, study.model->trainable()};
}

void expect_agreement(const std::string& yaml, bool with_jacobian, const std::optional<Gpu>& gpu) {
  SCOPED_TRACE(yaml);
  const Study study(yaml, Backend::Eager);
  auto eager = objective_of(study, {Backend::Eager});
  auto fused = objective_of(study, {.backend = Backend::Fused, .gpu = gpu});
  const auto point =
      eager.point() + 0.05 * at::randn(eager.point().sizes(), make_generator(1, 0), at::kDouble);
  const auto expected = eager.evaluate(point, true);
  const auto found = fused.evaluate(point, true);
  ASSERT_TRUE(expected.is_finite() && found.is_finite());
  EXPECT_NEAR(found.loss / expected.loss, 1, 1e-10);
  EXPECT_LT(difference(fused.loss().residuals().cpu(), eager.loss().residuals()), 1e-10);
  EXPECT_LT(((found.gradient - expected.gradient).abs().max() / expected.gradient.abs().max())
                .item<double>(),
            1e-10);
  if (!with_jacobian) return;
  const auto equations = fused.linearise(point);
  EXPECT_LT(difference(2 * equations.gradient, expected.gradient), 1e-10);
  // Eager Jacobians take a backward pass for each node and state.
  if (study.problem.nodes() <= 4 && study.problem.system->states() <= 10) {
    EXPECT_LT(difference(equations.matrix.shared, eager.linearise(point).matrix.shared), 1e-10);
  }
}

}  // namespace odeon::test
