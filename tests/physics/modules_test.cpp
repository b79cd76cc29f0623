#include "odeon/core/files.h"
#include "odeon/core/registry.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

TEST(Battery, HasThePapersTrueStatesOnDaysTenAndThirty) {
  const Study study(read_file(source_file("examples/battery_paper.yaml")));
  const auto states = study.problem.true_states.view({3, 721});
  EXPECT_THAT(to_vector(states.select(1, 240)),
              Pointwise(DoubleNear(5e-4), {-58.048, -69.643, -81.227}));
  EXPECT_THAT(to_vector(states.select(1, 720)),
              Pointwise(DoubleNear(5e-4), {-172.775, -208.806, -244.806}));
}

TEST(Swing, MatchesTheReferenceSolutionOfAFault) {
  const auto states = Study(
                          "physics: {module: swing, parameters: {p_max: {steps: [[0, 2.1], [0.1, "
                          "0], [0.2, 2.1]]}}}\ntime: {end: 2, output: 0.0001}")
                          .solution()
                          .states;
  EXPECT_NEAR(states.select(1, 0).max().item<double>(), 0.722859, 1e-6);
  EXPECT_THAT(to_vector(states[-1]), Pointwise(DoubleNear(1e-6), {0.398970, -0.578390}));
}

TEST(Swing, ConservesEnergyWithoutDamping) {
  const auto states = Study(
                          "physics: {module: swing, states: {delta: 1.2}, parameters: {damping: "
                          "0}}\ntime: {end: 3}")
                          .solution()
                          .states;
  const auto delta = states.select(1, 0);
  const auto energy =
      5 / (120 * std::numbers::pi) * states.select(1, 1).square() - 0.8 * delta - 2.1 * delta.cos();
  EXPECT_LT((energy.max() - energy.min()).item<double>(), 1e-7);
}

TEST(MultiMachine, ExamplesRestUntilTheirFault) {
  for (const auto* name : {"examples/two_machines.yaml", "examples/reclosure.yaml"}) {
    const Study study(read_file(source_file(name)));
    const auto states = Ude(study.problem).forward(study.problem.outputs);
    EXPECT_LT(difference(states[50], states[0]), 1e-13) << name;
    EXPECT_GT(difference(states[100], states[0]), 0.1) << name;
  }
}

TEST(Plugin, LibraryThatIsNoPluginIsRefused) {
  EXPECT_THAT(error_of("physics: {plugin: missing.so}"),
              HasSubstr("model.yaml:1: the plug-in cannot be loaded"));
  EXPECT_THAT(error_of("physics: {plugin: data.csv}", "text"), HasSubstr("cannot be loaded"));
}

}  // namespace
}  // namespace odeon::test
