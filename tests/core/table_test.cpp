#include <fmt/ranges.h>

#include <random>

#include "odeon/core/files.h"
#include "odeon/core/system/table_function.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

Numbers uneven_knots(std::mt19937& random, size_t count) {
  Numbers knots{-1};
  while (knots.size() < count)
    knots.push_back(knots.back() + std::uniform_real_distribution(0.1, 0.7)(random));
  return knots;
}

/// Each interpolation is exact for a polynomial of its own degree along each input.
TEST(TableFunction, ReproducesPolynomialsAndHoldsItsEdges) {
  std::mt19937 random(1);
  for (size_t round = 0; round < 24; ++round) {
    const bool is_cubic = round % 2 == 1;
    const bool has_two_inputs = round / 2 % 2 == 1;
    const auto truth = [&](const Tensor& x, const Tensor& y) {
      const auto power = is_cubic ? 3 : 1;
      return (x + 1.0 / 3).pow(power) +
             (has_two_inputs ? (2 - x).pow(power) * (y - 0.7).pow(power) : 0 * y);
    };
    const auto rows = uneven_knots(random, 4 + round / 4);
    const auto columns = has_two_inputs ? uneven_knots(random, 9 - round / 5) : Numbers{0};
    LookupTable table{.at = {rows},
                      .values = to_vector(truth(to_tensor(rows, {-1, 1}), to_tensor(columns))),
                      .interpolate = is_cubic ? Interpolation::Cubic : Interpolation::Linear};
    const auto generator = make_generator(round, 0);
    const auto x =
        at::cat({to_tensor(rows), 6 * at::rand({50}, generator, at::kDouble) - 2}).view({1, -1});
    const auto y = 6 * at::rand(x.sizes(), generator, at::kDouble) - 2;
    std::vector inputs{x};
    if (has_two_inputs) {
      table.at.push_back(columns);
      inputs.push_back(y);
    }
    const auto expected =
        truth(x.clamp(rows.front(), rows.back()), y.clamp(columns.front(), columns.back()));
    EXPECT_LT(difference(TableFunction(table)(inputs), expected), 1e-12) << round;
    table.fit = Fit{};
    EXPECT_LT(difference(TableFunction(table)(inputs, to_tensor(table.values, {1, -1})), expected),
              1e-12)
        << round;
  }
}

class TableInPhysics : public OnEachBackend {};
INSTANTIATE_TEST_SUITE_P(, TableInPhysics, testing::Values(Backend::Eager, Backend::Fused),
                         backend_name);

// From its start on a knot, y follows y' = a + (b - a)(y - 1) / 2.
TEST_P(TableInPhysics, FittedValuesHaveTheGradientsOfTheClosedForm) {
  const Study study(R"(
physics:
  equations: {y: rate}
  states: {y: 1}
  parameters: {rate: {table: {input: y, at: [0, 1, 3], values: {fit: [5, 1, 2]}}}}
time: {end: 1, output: [1]}
solver: {rtol: 1e-9, atol: 1e-11})",
                    GetParam());
  const auto end = [](double a, double b) { return 1 + 2 * a / (b - a) * std::expm1((b - a) / 2); };
  constexpr double kStep = 1e-6;
  EXPECT_NEAR(study.solve()[0], end(1, 2), 1e-8);
  const auto gradient = study.gradient();
  EXPECT_EQ(gradient[0], 0);
  EXPECT_NEAR(gradient[1], (end(1 + kStep, 2) - end(1 - kStep, 2)) / (2 * kStep), 1e-6);
  EXPECT_NEAR(gradient[2], (end(1, 2 + kStep) - end(1, 2 - kStep)) / (2 * kStep), 1e-6);
}

TEST_P(TableInPhysics, NarrowPeaksAlongTimeAndAlongAStateAreFound) {
  const Study study(R"(
physics:
  equations: {x: 1, of_state: peak, of_time: pulse}
  states: {x: 0, of_state: 0, of_time: 0}
  parameters:
    peak: {table: {input: x, at: [0, 61, 61.01, 61.02, 100], values: [0, 0, 300, 0, 0]}}
    pulse: {table: {input: t, at: [37, 37.001, 37.002], values: [0, 2000, 0]}}
time: {end: 100, output: [100]})",
                    GetParam());
  EXPECT_NEAR(study.solve()[1], 3, 1e-4);
  EXPECT_NEAR(study.solve()[2], 2, 1e-6);
}

// Within each piece y' = a + s (y - knot), so y takes log(b / a) / s to reach the next knot.
TEST(TableWithCorners, IsSolvedAsAccuratelyAsAskedFor) {
  std::mt19937 random(2);
  const auto knots = uneven_knots(random, 12);
  Numbers rates;
  while (rates.size() < knots.size())
    rates.push_back(std::uniform_real_distribution(0.5, 3.0)(random));
  Numbers arrivals{0};
  for (size_t k = 1; k < knots.size(); ++k) {
    const double slope = (rates[k] - rates[k - 1]) / (knots[k] - knots[k - 1]);
    arrivals.push_back(arrivals.back() + std::log(rates[k] / rates[k - 1]) / slope);
  }
  for (const double tolerance : {1e-5, 1e-7, 1e-9}) {
    const Study study(fmt::format(R"(
physics:
  equations: {{y: rate}}
  states: {{y: -1}}
  parameters: {{rate: {{table: {{input: y, at: {}, values: {}}}}}}}
time: {{start: 0, output: {}}}
solver: {{rtol: {}, atol: {}}})",
                                  knots, rates, arrivals, tolerance, tolerance / 100));
    // The errors of eleven pieces add up.
    EXPECT_LT(difference(to_tensor(study.solve()), to_tensor(knots)), 10 * tolerance);
  }
}

TEST(TableOfAVector, IsAppliedToEachElementOfALongOne) {
  const auto knots = to_tensor(evenly_spaced(0, 2, 41));
  const Study study(fmt::format(R"(
physics:
  equations: {{u: -loss}}
  states: {{u: {{expr: 'linspace(0.1, 2, 50)'}}}}
  parameters: {{loss: {{table: {{input: u, at: {}, values: {}, interpolate: cubic}}}}}}
time: {{end: 1, output: [1]}})",
                                to_vector(knots), to_vector(knots.square())));
  const auto start = at::linspace(0.1, 2, 50, at::kDouble);
  EXPECT_LT(difference(to_tensor(study.solve()), start / (1 + start)), 1e-6);
}

TEST(TableFile, MayBeInAnyOrderAndIsKeptInTheRun) {
  const Folder folder;
  const auto table = folder.write("r.csv", "T;SOC;r\n25;1;4\n0;0;1\n25;0;2\n0;1;3\n");
  const auto config = folder.write("model.yaml", R"(
physics:
  equations: {y: k * r}
  states: {y: 0}
  parameters:
    k: {fit: 1}
    soc: 0.25
    T: 10
    r: {table: {input: [soc, T], file: r.csv, at: [soc, T], values: r}}
time: {end: 1, output: 0.5}
data: {simulate: {}})");
  train_file(config, folder / "run");
  fs::remove(table);
  const Study saved(read_file(folder / "run/config.yaml"));
  EXPECT_NEAR(saved.solve().back(), 1 + 2 * 0.25 + 10.0 / 25, 1e-12);
}

TEST(TableFile, FaultsAreNamed) {
  const auto error = [](const std::string& table, const std::string& csv = "") {
    return error_of(fmt::format("physics: {{equations: {{y: r}}, states: {{y: 0}}, parameters: "
                                "{{r: {{table: {}}}}}}}\ntime: {{end: 1}}",
                                table),
                    csv);
  };
  EXPECT_THAT(error("{input: y, at: [0, 2, 1], values: [1, 2, 3]}"), HasSubstr("1 follows 2"));
  EXPECT_THAT(error("{input: y, at: [0, 1, 2], values: [1, 2]}"), HasSubstr("3 knots, but 2"));
  EXPECT_THAT(error("{input: z, at: [0, 1], values: [1, 2]}"), HasSubstr("unknown name 'z'"));
  EXPECT_THAT(error("{input: [y, t], at: [[0, 1], [0, 1, 2]], values: [[1, 2], [3, 4], [5, 6]]}"),
              HasSubstr("a row for each of the 2 knots of 'y'"));
  const std::string from_file = "{input: y, file: data.csv, at: x, values: r}";
  EXPECT_THAT(error(from_file, "x,r\n0,1\n1,2\n1,3\n"), HasSubstr("data.csv:4"));
  EXPECT_THAT(error(from_file, "x,r\n0,1\n1,\n2,3\n"), HasSubstr("data.csv:3"));
  EXPECT_THAT(
      error("{input: [y, t], file: data.csv, at: [x, z], values: r}", "x,z,r\n0,0,1\n1,1,2\n"),
      HasSubstr("no row has x = 0 with z = 1"));
}

TEST(TableFile, GivesTheVoltageBetweenItsRows) {
  const Folder folder;
  command::simulate({.input = source_file("tests/cases/files/table.yaml"), .out = folder / "run"});
  EXPECT_NEAR(CsvFile(folder / "run/prediction.csv", {"v"}).numbers("v").back(), 3.8, 1e-12);
}

}  // namespace
}  // namespace odeon::test
