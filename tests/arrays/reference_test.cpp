#include <fmt/format.h>

#include <cmath>
#include <map>

#include "odeon/apps/assessment.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

using ValuesByName = std::map<std::string, double>;

/// Simulates with the default solver, and compares the first and last results. Each step may be
/// off by 1e-8 of a value, so `tolerance`, which is relative, allows for a hundred or more of them.
void expect_reference(const std::string& yaml, const ValuesByName& at_start,
                      const ValuesByName& at_end, double tolerance = 1e-6) {
  const Study study(yaml);
  const Assessment results({study.model}, study.problem, study.config.train.pinn, study.execution,
                           false);
  ASSERT_EQ(results.failures, "");
  for (const auto& [row, expected] : {std::pair(0, at_start), std::pair(-1, at_end)}) {
    for (const auto& [name, value] : expected) {
      const auto column = std::ranges::find(results.columns, name) - results.columns.begin();
      ASSERT_LT(column, std::ssize(results.columns)) << name;
      EXPECT_NEAR(results.values[row][column].item<double>(), value, tolerance * std::abs(value))
          << name << " in row " << row;
    }
  }
}

// The references of this test and the next are from SciPy's Radau, with rtol 1e-12 and 1e-11. The
// problems are those of Hairer and Wanner, Solving Ordinary Differential Equations II, IV.10.
TEST(Reference, Hires) {
  expect_reference(R"yaml(
physics:
  equations:
    y1: -1.71 * y1 + 0.43 * y2 + 8.32 * y3 + 0.0007
    y2: 1.71 * y1 - 8.75 * y2
    y3: -10.03 * y3 + 0.43 * y4 + 0.035 * y5
    y4: 8.32 * y2 + 1.71 * y3 - 1.12 * y4
    y5: -1.745 * y5 + 0.43 * y6 + 0.43 * y7
    y6: -280 * y6 * y8 + 0.69 * y4 + 1.71 * y5 - 0.43 * y6 + 0.69 * y7
    y7: 280 * y6 * y8 - 1.81 * y7
    y8: -280 * y6 * y8 + 1.81 * y7
  states: {y1: 1, y2: 0, y3: 0, y4: 0, y5: 0, y6: 0, y7: 0, y8: 0.0057}
time: {end: 321.8122}
)yaml",
                   {},
                   {{"y1", 7.371312573e-4},
                    {"y2", 1.442485726e-4},
                    {"y3", 5.888729741e-5},
                    {"y4", 1.175651343e-3},
                    {"y5", 2.386356199e-3},
                    {"y6", 6.238968253e-3},
                    {"y7", 2.849998395e-3},
                    {"y8", 2.850001605e-3}});
}

TEST(Reference, Oregonator) {
  expect_reference(R"yaml(
physics:
  equations:
    a: 77.27 * (b + a * (1 - 8.375e-6 * a - b))
    b: (c - (1 + a) * b) / 77.27
    c: 0.161 * (a - c)
  states: {a: 1, b: 2, c: 3}
time: {end: 360}
)yaml",
                   {}, {{"a", 1.000814870}, {"b", 1228.178522}, {"c", 132.0554943}});
}

// The amplifier of Hairer and Wanner, VI.1. The capacitors' voltages are the states, and the
// currents around the two floating capacitors balance. The reference is from SciPy, on which two
// forms agree to 1e-11: this one with DOP853 and Brent's method, and the five node equations,
// reduced to an ODE, with Radau.
TEST(Reference, TransistorAmplifier) {
  expect_reference(R"yaml(
physics:
  equations:
    v1: (source - u1) / 1000 / 1e-6
    u3: (current - u3 / 9000) / 2e-6
    v3: (u4 - v3) / 9000 / 3e-6
  algebraic:
    u1: (source - u1) / 1000 + (6 - 2 * (u1 - v1)) / 9000 - 0.01 * current
    u4: (6 - u4) / 9000 - (u4 - v3) / 9000 - 0.99 * current
  states: {v1: -3, u3: 3, v3: 6, u1: 0.1, u4: 5}
  parameters:
    source: {expr: "0.4 * sin(200 * pi * t)"}
    current: {expr: "1e-6 * (exp((u1 - v1 - u3) / 0.026) - 1)"}
time: {end: 0.05}
)yaml",
                   {{"u4", 6}},
                   {{"v1", -3.090965133},
                    {"u3", 2.898340462},
                    {"v3", 4.302705192},
                    {"u1", -0.02226513683},
                    {"u4", 2.033533720}},
                   1e-5);  // The transistor amplifies errors too.
}

// The current solves a quadratic, with which SciPy's DOP853 gave the end at rtol 1e-13.
TEST(Reference, CellUnderConstantPower) {
  const double first_current = (4.2 - std::sqrt(4.2 * 4.2 - 4 * 0.03 * 10)) / (2 * 0.03);
  expect_reference(R"yaml(
physics:
  equations: {soc: -i / (3600 * 2.9)}
  algebraic: {i: i * v - 10}
  states: {soc: 1, i: 2}
  outputs: {v: 3.2 + soc - 0.03 * i}
time: {end: 3000}
)yaml",
                   {{"i", first_current}, {"v", 10 / first_current}},
                   {{"soc", 0.2305682812}, {"i", 2.993323166}});
}

// The first guess of c is wrong. The reference is from SciPy's Radau on the ODE, with rtol 1e-12.
TEST(Reference, RobertsonWithConservationAsAnAlgebraicEquation) {
  expect_reference(R"yaml(
physics:
  equations: {a: -0.04 * a + 1e4 * b * c, b: 0.04 * a - 1e4 * b * c - 3e7 * b^2}
  algebraic: {c: a + b + c - 1}
  states: {a: 1, b: 0, c: 0.5}
time: {end: 40}
)yaml",
                   {{"a", 1}}, {{"a", 0.7158270687}, {"b", 9.185534765e-6}, {"c", 0.2841637457}});
}

// The references are from SUNDIALS' CVODES, to six digits.
TEST(Reference, BrusselatorOfTwoHundredAndTwoThousandStates) {
  for (const auto& [cells, expected] : {std::pair(100, 0.520458), std::pair(1000, 0.526676)}) {
    SCOPED_TRACE(cells);
    expect_reference(fmt::format(R"yaml(
physics:
  equations:
    u: 1 + u^2 * v - 4 * u + 0.02 * (cells + 1)^2 * diff(diff(concat(1, u, 1)))
    v: 3 * u - u^2 * v + 0.02 * (cells + 1)^2 * diff(diff(concat(3, v, 3)))
  states: {{u: {{expr: "1 + sin(2 * pi * x)"}}, v: {{expr: "3 + 0 * x"}}}}
  parameters:
    cells: {}
    x: {{expr: "linspace(1, cells, cells) / (cells + 1)"}}
time: {{end: 10, output: 0.5}}
)yaml",
                                 cells),
                     {}, {{fmt::format("u[{}]", cells / 4), expected}}, 3e-6);
  }
}

// Products of sines are eigenvectors of the five-point Laplacian with zero edges, so each decays
// at a known rate. The fastest one here makes the system stiff from the start.
TEST(Reference, HeatEquationOfTenThousandStatesDecaysModeByMode) {
  const auto found = Study(R"yaml(
physics:
  equations: {u: "101^2 * (west + east + south + north - 4 * u)"}
  states: {u: {expr: "sin(x) * sin(y) + sin(2 * x) * sin(5 * y) / 3 + sin(97 * x) * sin(60 * y) / 7"}}
  parameters:
    cell: {expr: "linspace(0, 9999, 10000)"}
    column: {expr: "floor(cell + 0.5) % 100"}
    x: {expr: "pi * (column + 1) / 101"}
    y: {expr: "pi * ((cell - column) / 100 + 1) / 101"}
    west: {expr: "(column > 0.5) * roll(u, 1)"}
    east: {expr: "(column < 98.5) * roll(u, -1)"}
    south: {expr: "concat(0 * u[0:100], u[0:-100])"}
    north: {expr: "concat(u[100:10000], 0 * u[0:100])"}
time: {end: 0.1, output: [0, 1e-5, 0.01, 0.1]}
)yaml")
                         .solve();

  constexpr double kAngle = std::numbers::pi / 101;
  const auto times = to_tensor(std::vector<double>{0, 1e-5, 0.01, 0.1}, {-1, 1, 1});
  const auto factor = [&](int wave) {
    const double rate = std::pow(2 * 101 * std::sin(wave * kAngle / 2), 2);
    return (-rate * times).exp() * (wave * kAngle * at::arange(1, 101, at::kDouble)).sin();
  };
  const auto mode = [&](int along_x, int along_y) {
    return factor(along_x) * factor(along_y).transpose(1, 2);
  };
  const auto expected = mode(1, 1) + mode(2, 5) / 3 + mode(97, 60) / 7;
  EXPECT_LT(difference(to_tensor(found), expected.flatten()), 1e-6);  // A hundred steps' errors.
}

}  // namespace
}  // namespace odeon::test
