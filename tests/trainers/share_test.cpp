#include "odeon/trainers/data_share.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

TEST(Share, AProcessTrainsWithoutTheDataOfTheOthers) {
  std::string csv = "cell,t,u,y\n";
  for (int row = 0; row < 20; ++row) csv += fmt::format("{},{},1,{}\n", row / 5, row % 5, row % 5);
  Study study(
      "physics: {equations: {y: k * u}, states: {y: 0}, parameters: {k: {fit: 2}, u: {column: "
      "u}}}\nsolver: {step: 1}\ndata: {file: data.csv, time: t, node: cell, observe: [y]}",
      Backend::Fused, csv);
  // The other process is taken to have as many rows, and to add nothing else.
  study.execution.team = {1, 2, [](std::span<double> sums) {
                            if (sums.size() == 2 && sums[0] == 0) sums[0] = sums[1];
                          }};
  const DataShare share(study.problem.observations, {at::ones({1})}, study.execution.team);
  EXPECT_EQ(share.misfit.targets.size(0), 10);
  EXPECT_TRUE(share.timeline->nodes->at(1).columns.at("u").times.empty());

  const std::weak_ptr nodes = study.problem.outputs->nodes;
  const c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> values(
      study.problem.observations.values.getIntrusivePtr());
  bool holds_all = true;
  TrainingHooks hooks{
      .progress = [&](const auto&...) { holds_all = !nodes.expired() || !values.expired(); }};
  hooks.release_data = [&] {
    study.problem.observations = {};
    study.problem.outputs.reset();
  };
  EXPECT_NEAR(study.train(hooks).estimates.at(0).value, 1, 1e-6);
  EXPECT_FALSE(holds_all);
}

}  // namespace
}  // namespace odeon::test
