#include <torch/nn/modules/linear.h>

#include "odeon/trainers/scaling.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

double logistic_growth(double start, double time) {
  return 1 / (1 + (1 / start - 1) * std::exp(-time));
}

std::string logistic_cells_csv() {
  std::string csv = "t,u[0],u[1],u[2]\n";
  for (int k = 0; k <= 25; ++k) {
    csv += std::to_string(0.2 * k);
    for (const double start : {0.05, 0.3, 0.9}) append_cell(csv, logistic_growth(start, 0.2 * k));
    csv += '\n';
  }
  return csv;
}

std::string logistic_cells(const std::string& physics) {
  return fmt::format(
      "physics:\n  states: {{u: [0.05, 0.3, 0.9]}}\n  {}\ndata: {{file: data.csv, time: t, "
      "observe: [u]}}",
      physics);
}

std::string with_growth_network(const std::string& network) {
  return logistic_cells("equations: {u: r}\n  parameters: {r: {network: {" + network + "}}}");
}

TEST(EachNetwork, LearnsOneLawFromAllElements) {
  Study study(with_growth_network("inputs: [u], each: true"), Backend::Fused, logistic_cells_csv());
  study.train();
  const auto& network = *study.model->terms().at("r");
  const auto u = at::linspace(0.1, 0.9, 9, at::kDouble).unsqueeze(1);
  EXPECT_LT(difference(network.forward(u), u * (1 - u)), 1e-3);
  EXPECT_THAT(to_vector(network.trained_range),
              Pointwise(DoubleNear(1e-3), {0.05, logistic_growth(0.9, 5)}));
}

TEST(EachNetwork, ServesAsAResidualWithLayersOfTheUsersOwn) {
  Study study(
      logistic_cells("equations: {u: -u^2}\n  residual: {u: {network: {inputs: [u], each: true}}}"),
      Backend::Fused, logistic_cells_csv());
  study.model->use_network("residual:u", torch::nn::Linear(1, 1));
  study.train();
  const auto u = at::linspace(0, 1, 3, at::kDouble).unsqueeze(1);
  EXPECT_LT(difference(study.model->terms().at("residual:u")->forward(u), u), 1e-3);
}

TEST(EachNetwork, RepeatsScalarsAndEmbeddingsForEveryElement) {
  const Study study(R"yaml(
physics:
  equations: {u: r}
  states: {u: {nodes: [[1, 2, 3], [4, 5, 6]]}}
  parameters: {r: {network: {inputs: [t, u], each: true, embedding: 2, output_gain: 1}}}
time: {start: 7, output: [7]})yaml",
                    Backend::Eager);
  const at::NoGradGuard no_gradients;
  study.model->fits()[0]->raw.copy_(to_tensor(Numbers{0.1, 0.2, 0.3, 0.4}, {2, 2}));
  const auto rows = to_tensor(Numbers{7, 1, 0.1, 0.2, 7, 2, 0.1, 0.2, 7, 3, 0.1, 0.2,
                                      7, 4, 0.3, 0.4, 7, 5, 0.3, 0.4, 7, 6, 0.3, 0.4},
                              {6, 4});
  const auto values = evaluate_columns(*study.model, study.problem.outputs,
                                       rows.select(1, 1).reshape({2, 3}), {"r"});
  EXPECT_LT(difference(values, study.model->terms().at("r")->forward(rows).view({2, 3})), 1e-14);
}

TEST(EachNetwork, ClampsAndWarnsByTheRangeOfAllElements) {
  for (const bool clamps : {false, true}) {
    Study study(with_growth_network(clamps ? "inputs: [u], each: true, clamp: [u]"
                                           : "inputs: [u], each: true") +
                    "\ntrain: {optimizers: [{adam: {iterations: 1}}]}",
                Backend::Eager, logistic_cells_csv());
    study.train();
    const at::NoGradGuard no_gradients;
    auto states = study.solution().states.clone();
    states[10][1] = 3;
    const auto findings = find_extrapolation(*study.model, study.problem.outputs, states);
    if (!clamps) {
      EXPECT_THAT(findings, ElementsAre(HasSubstr("first at t = 2: it was trained on u from")));
      continue;
    }
    EXPECT_THAT(findings, ElementsAre());
    EXPECT_THAT(to_vector(study.model->terms().at("r")->input_bounds),
                Pointwise(DoubleNear(1e-12), {0.05, logistic_growth(0.9, 5)}));
  }
}

TEST(EachNetwork, AnOutputThatWouldBeSpreadGetsAQuestion) {
  const auto csv = logistic_cells_csv();
  EXPECT_THAT(error_of(with_growth_network("inputs: [u]"), csv),
              AllOf(HasSubstr("spread over all 3 elements of 'u'"), HasSubstr("each: true")));
  EXPECT_EQ(error_of(with_growth_network("inputs: [u], size: 1"), csv), "no error");
  EXPECT_EQ(error_of(with_growth_network("inputs: [t]"), csv), "no error");
  EXPECT_EQ(error_of("physics:\n  equations: {u: -u, y: r}\n  states: {u: [1, 2], y: 0}\n"
                     "  parameters: {r: {network: {inputs: [u]}}}\ntime: {end: 1}"),
            "no error");
}

TEST(EachNetwork, NeedsInputsOfOneLength) {
  EXPECT_THAT(error_of(logistic_cells("equations: {u: r}\n  parameters: {x: [1, 2], r: {network: "
                                      "{inputs: [u, x], each: true}}}"),
                       logistic_cells_csv()),
              HasSubstr("'u' has 3 elements and 'x' has 2"));
}

TEST(EachNetwork, FisherKppIsExplainedAndCarriedToAnotherLength) {
  const Folder folder;
  train_file(source_file("examples/fisher_kpp.yaml"), folder / "run");
  command::explain({.input = folder / "run"}, 3, {});
  const auto coefficients =
      read_json(folder / "run/explain.json")["terms"]["growth"]["coefficients"];
  ASSERT_EQ(coefficients.size(), 2) << coefficients;
  EXPECT_NEAR(coefficients.at("u"), 1, 0.02);
  EXPECT_NEAR(coefficients.at("u^2"), -1, 0.02);

  command::predict({.input = folder / "run",
                    .out = folder / "shorter",
                    .assignments = {"physics.parameters.cells=10"}},
                   {});
  const auto errors = read_json(folder / "shorter/metrics.json")["rmse"]["data"];
  EXPECT_EQ(errors.size(), 10 + 1);
  EXPECT_LT(errors["u"], 1e-3);
}

}  // namespace
}  // namespace odeon::test
