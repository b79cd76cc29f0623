#include <torch/nn/modules/linear.h>

#include "odeon/models/export/export.h"
#include "odeon/trainers/scaling.h"
#include "tests/agreement.h"

namespace odeon::test {
namespace {

/// A decay whose rate `r` is learned, with these further keys. The true rate is 0.6 sigmoid(y).
std::string learned_decay(const std::string& keys, const std::string& start = "2") {
  return fmt::format(R"yaml(
physics:
  equations: {{y: -r * y}}
  states: {{y: {}}}
  parameters: {{r: {{network: {{inputs: [y], hidden: [6], {}}}}}}}
time: {{end: 4, output: 0.25}}
solver: {{step: 0.25}}
data: {{simulate: {{parameters: {{r: {{expr: 0.6 * sigmoid(y)}}}}}}}}
)yaml",
                     start, keys);
}

Mlp& rate_of(const Study& study) { return *study.model->terms().at("r"); }

Tensor rates_along(const Study& study, double from, double to) {
  return rate_of(study).forward(at::linspace(from, to, 101, at::kDouble).unsqueeze(1)).detach();
}

void expect_true_rates(const Study& study) {
  const auto truth = 0.6 * at::linspace(0.5, 1.9, 101, at::kDouble).sigmoid().unsqueeze(1);
  EXPECT_LT(difference(rates_along(study, 0.5, 1.9), truth), 0.01);
}

TEST(BoundedNetwork, LearnsFromAnOffsetOnOrOutsideItsBounds) {
  for (const auto* keys :
       {"min: 0", "min: 0, max: 1", "max: 1, offset: 3", "min: 1e-6, max: 1e6"}) {
    SCOPED_TRACE(keys);
    Study study(learned_decay(keys));
    study.train();
    expect_true_rates(study);
  }
}

TEST(BoundedNetwork, StartsAtAnOffsetInsideItsBounds) {
  const Study study(learned_decay("min: 0, max: 1, offset: 0.9, output_gain: 0"));
  EXPECT_NEAR(rates_along(study, 0, 1)[0].item<double>(), 0.9, 1e-14);
}

TEST(BoundedNetwork, StaysWithinItsBoundsAroundAnyLayers) {
  const Study study(learned_decay("min: 0.1, max: 0.3"));
  const torch::nn::Linear steep(1, 1);
  steep->weight.detach().fill_(1e3);
  study.model->use_network("r", steep);
  const auto rates = rates_along(study, -1e6, 1e6);
  EXPECT_EQ(rates.min().item<double>(), 0.1);
  EXPECT_EQ(rates.max().item<double>(), 0.3);
}

TEST(BoundedNetwork, AgreesInKernelsAndInTheExport) {
  for (const auto& yaml :
       {learned_decay("min: 0, max: 1"),
        learned_decay("min: 0, max: 1, each: true", "{expr: 'linspace(1, 2, 40)'}")}) {
    expect_agreement(yaml, true);
    const Study study(yaml);
    EXPECT_LT(export_torchscript({study.model}, study.problem, study.folder / "model.pt", {}),
              1e-9);
  }
}

TEST(BoundedNetwork, IsSilencedToItsOffsetUntilItIsRestored) {
  const Study study(learned_decay("min: 0.25, max: 1"));
  const auto archive = study.model->to_archive();
  const auto before = study.solve();
  rate_of(study).silence();
  EXPECT_THAT(to_vector(rates_along(study, 0, 2)), testing::Each(0.25));
  EXPECT_NEAR(study.solve().back(), 2 * std::exp(-1), 1e-6);  // The error of the steps.
  study.model->restore(archive, true);
  EXPECT_EQ(study.solve(), before);
}

TEST(BoundedNetwork, NeedsRoomBetweenItsBounds) {
  EXPECT_THAT(error_of(learned_decay("min: 1, max: 1")), HasSubstr("min must be below its max"));
  EXPECT_THAT(error_of(learned_decay("min: 0, max: 1, scale: 2")), HasSubstr("max - min"));
}

TEST(SilencedNetwork, LearnsAgainInANewRunUnlessItIsFrozen) {
  for (const auto* keys : {"skip: true", "scale: 0.5", "min: 0"}) {
    SCOPED_TRACE(keys);
    Study first(learned_decay(keys));
    first.train();
    rate_of(first).silence();
    Study next(learned_decay(keys));
    next.model->restore(first.model->to_archive(), false);
    next.train();
    expect_true_rates(next);

    first.model->freeze("networks");
    scale_terms(*first.model, TypicalPoints(first.problem, first.problem.observations, {}));
    EXPECT_TRUE(rate_of(first).is_silent());
  }
}

}  // namespace
}  // namespace odeon::test
