#include <fmt/ranges.h>

#include "odeon/physics/grid/plants/blocks.h"
#include "tests/physics/grid_support.h"

namespace odeon::test {
namespace {

/// One control by itself, on a machine that rests at 1 pu of voltage, 2 of field and 0.8 of power.
class LoneControl {
 public:
  using Input = Tensor grid::Signals::*;

  LoneControl(const std::string& name, const Numbers& record) {
    group_ = {grid::find_model_kind(name), {0}, {"1_1"}, {Place{"case.dyr:1"}}};
    for (size_t i = 0; const auto& field : group_.kind->field_names())
      group_.values[field] = {record.at(i++)};
    grid::Blocks blocks(group_, {}, &survey);
    group_.kind->control(blocks, rest_, rest_);
    for (const auto& state : survey.states) states.push_back(blocks.rest_of(state).item<double>());
  }

  /// The rates of its states and then its output, with one input moved from rest.
  Tensor run(const Tensor& at, Input input, double change) const {
    grid::Blocks blocks(group_, [&](const std::string& name) {
      const auto found =
          std::ranges::find(survey.states, name.substr(group_.kind->name.size() + 1));
      return at.narrow(0, found - survey.states.begin(), 1).unsqueeze(0);
    });
    group_.kind->control(blocks, rest_, rest_);
    blocks.leave_rest();
    auto now = rest_;
    now.*input = now.*input + change;
    const auto output = group_.kind->control(blocks, now, rest_);
    std::vector<Tensor> parts;
    for (const auto& state : survey.states) parts.push_back(blocks.rate_of(state));
    parts.push_back(output);
    return end_to_end(parts, at::kCPU);
  }

  /// Its transfer function at rest, from central differences.
  Complex response(Input input, Complex s) const {
    constexpr double kNudge = 1e-6;
    const auto count = std::ssize(states);
    const auto at = to_tensor(states);
    std::vector<Tensor> columns;
    for (const auto& move : (kNudge * at::eye(count + 1, at::kDouble)).unbind()) {
      const auto change = move[count].item<double>();
      columns.push_back((run(at + move.slice(0, 0, count), input, change) -
                         run(at - move.slice(0, 0, count), input, -change)) /
                        (2 * kNudge));
    }
    const auto system = at::stack(columns, 1).to(at::kComplexDouble);
    const auto resolvent = at::eye(count, at::kComplexDouble) * c10::complex<double>(s) -
                           system.slice(0, 0, count).slice(1, 0, count);
    const auto moved = at::linalg_solve(resolvent, system.slice(0, 0, count).select(1, count));
    return Complex(((system[count].slice(0, 0, count) * moved).sum() + system[count][count])
                       .item<c10::complex<double>>());
  }

  grid::Blocks::Survey survey;
  Numbers states;

 private:
  static Tensor one(double value) { return at::full({1, 1}, value, at::kDouble); }

  grid::ModelGroup group_;
  grid::Signals rest_{.speed = one(0),
                      .terminal = {one(0.6), one(0.8)},
                      .current = {one(0.5), one(0.6)},
                      .voltage = one(1),
                      .field = one(2),
                      .field_current = one(2),
                      .p_elec = one(0.8),
                      .p_mech = one(0.8),
                      .stabiliser = one(0),
                      .set_point_change = one(0),
                      .synchronous = 377};
};

void expect_response(const std::string& name, const Numbers& record, LoneControl::Input input,
                     const std::function<Complex(Complex)>& expected) {
  const LoneControl control(name, record);
  EXPECT_THAT(control.survey.violations, ElementsAre()) << name;
  EXPECT_LT(control.run(to_tensor(control.states), input, 0).slice(0, 0, -1).norm().item<double>(),
            1e-10)
      << name;
  for (const Complex s : {Complex(0, 0.3), Complex(0, 7), Complex(0, 60)})
    EXPECT_LT(std::abs(control.response(input, s) / expected(s) - 1.0), 1e-6) << name << s;
}

Complex lag_of(Complex s, double time) { return 1.0 / (1.0 + s * time); }
Complex lead_lag_of(Complex s, double lead, double time) {
  return (1.0 + s * lead) * lag_of(s, time);
}
Complex closed_loop(Complex forward, Complex feedback) {
  return forward / (1.0 + forward * feedback);
}

TEST(GridControls, DcExcitersHaveTheirTransferFunctions) {
  // Saturation through (3, 0.1) and (4, 0.3) is B (E - A)^2, of which this is the slope at 2.
  const double root = std::sqrt(1.2) - std::sqrt(0.3);
  const double slope = 2 * root * (std::sqrt(0.3) - root);
  const auto exciter = [&](Complex s, Complex lead, double ke) {
    return -lag_of(s, 0.02) * closed_loop(lead * 40.0 * lag_of(s, 0.05) / (ke + slope + 0.5 * s),
                                          0.08 * s * lag_of(s, 0.9));
  };
  const auto voltage = &grid::Signals::voltage;
  expect_response("IEEET1", {0.02, 40, 0.05, 5, -5, 0.7, 0.5, 0.08, 0.9, 0, 3, 0.1, 4, 0.3},
                  voltage, [&](Complex s) { return exciter(s, 1, 0.7); });
  for (const auto* name : {"IEEEX1", "EXDC2", "ESDC2A"}) {
    expect_response(name, {0.02, 40, 0.05, 3, 1, 5, -5, 0.7, 0.5, 0.08, 0.9, 0, 4, 0.3, 3, 0.1},
                    voltage, [&](Complex s) { return exciter(s, lead_lag_of(s, 1, 3), 0.7); });
  }
}

TEST(GridControls, SelfExcitedExciterRestsAtZeroAndCanReachItsSaturationPoint) {
  const LoneControl control("IEEET1", {0, 40, 0, 0, 0, 0, 0.5, 0, 0, 0, 2, 0.1, 4, 0.3});
  // TE Efd' = VR - (KE + SE) Efd, where KE = -SE at rest and VRMAX = SE(E2) E2.
  EXPECT_NEAR(
      control.run(to_tensor(control.states), &grid::Signals::voltage, -0.5)[0].item<double>(),
      1.2 / 0.5, 1e-12);
}

TEST(GridControls, StaticExcitersCloseTheirLoopWithAndWithoutALag) {
  for (const double ta : {0.03, 0.0}) {
    const auto exciter = [&](Complex s, Complex lead) {
      return -closed_loop(lead * 90.0 * lag_of(s, ta), 0.05 * s * lag_of(s, 0.7));
    };
    expect_response("EXST1", {0, 1, -1, 2, 9, 90, ta, 7, -7, 0.1, 0.05, 0.7},
                    &grid::Signals::voltage,
                    [&](Complex s) { return exciter(s, lead_lag_of(s, 2, 9)); });
    expect_response(
        "ESST1A", {1, 1, 0, 1, -1, 2, 9, 0.3, 0.1, 90, ta, 9, -9, 7, -7, 0.1, 0.05, 0.7, 3, 1.5},
        &grid::Signals::voltage,
        [&](Complex s) { return exciter(s, lead_lag_of(s, 2, 9) * lead_lag_of(s, 0.3, 0.1)); });
  }
  const Numbers late{1, 2, 0, 1, -1, 0, 0, 0, 0, 90, 0.03, 9, -9, 7, -7, 0.1, 0, 0, 3, 1.5};
  expect_response("ESST1A", late, &grid::Signals::stabiliser, [](Complex) { return 1.0; });
  expect_response("ESST1A", late, &grid::Signals::field_current, [](Complex) { return -3.0; });
}

TEST(GridControls, CeilingOfAStaticExciterFallsWithTheVoltage) {
  const LoneControl control("ESST1A",
                            {1, 1, 0, 1, -1, 0, 0, 0, 0, 90, 0, 99, -99, 7, -7, 0.1, 0, 0, 0, 0});
  EXPECT_NEAR(control.run(to_tensor(control.states), &grid::Signals::voltage, -0.6).item<double>(),
              0.4 * 7 - 0.1 * 2, 1e-12);
}

TEST(GridControls, GovernorsHaveTheirTransferFunctions) {
  const auto speed = &grid::Signals::speed;
  expect_response("TGOV1", {0.05, 0.5, 1, 0, 2, 7, 0.3}, speed,
                  [](Complex s) { return -20.0 * lag_of(s, 0.5) * lead_lag_of(s, 2, 7) - 0.3; });
  expect_response("GAST", {0.05, 0.4, 0.1, 3, 1, 2, 1, 0, 0.3}, speed,
                  [](Complex s) { return -20.0 * lag_of(s, 0.4) * lag_of(s, 0.1) - 0.3; });
  expect_response("IEEEG1", {0,   0, 25, 0.2, 0.05, 0.1, 1,   -1, 1,   0,   0.3,
                             0.2, 0, 8,  0.3, 0,    0,   0.1, 0,  0.5, 0.4, 0},
                  speed, [](Complex s) {
                    const auto turbine =
                        lag_of(s, 0.3) * (0.2 + lag_of(s, 8) * (0.3 + 0.1 + 0.4 * lag_of(s, 0.5)));
                    return -25.0 * lead_lag_of(s, 0.05, 0.2) * lag_of(s, 0.1) * turbine;
                  });
  expect_response(
      "HYGOV", {0.05, 0.4, 6, 0.05, 0.5, 0.2, 1, 0, 1.3, 1.25, 0.5, 0.08}, speed, [](Complex s) {
        const double gate = 0.8 / 1.25 + 0.08;
        const auto servo =
            closed_loop(lag_of(s, 0.05) * (1.0 + 6.0 * s) / (0.4 * 6 * s), 0.05) * lag_of(s, 0.5);
        return -servo * 1.25 * lead_lag_of(s, -(gate - 0.08) * 1.3, gate * 1.3 / 2) - 0.5 * gate;
      });
}

TEST(GridControls, StabilisersHaveTheirTransferFunctions) {
  const auto tail = [](Complex s) {
    return 3.0 * lead_lag_of(s, 0.2, 0.05) * 5.0 * s * lag_of(s, 4);
  };
  for (const Numbers& a : {Numbers{0.1, 0.02, 0.3, 0.01, 0.2, 0.05},
                           {0.1, 0, 0.3, 0, 0.2, 0.05},
                           {0, 0, 0.3, 0.01, 0.2, 0.05},
                           {0.1, 0, 0, 0, 0.2, 0}}) {
    expect_response(
        "IEEEST",
        {3, 0, a[0], a[1], a[2], a[3], a[4], a[5], 0.2, 0.05, 0, 0, 5, 4, 3, 1, -1, 1.2, 0.8},
        &grid::Signals::p_elec, [&](Complex s) {
          const auto quadratic = [&](size_t i) { return 1.0 + a[i] * s + a[i + 1] * s * s; };
          return quadratic(4) / (quadratic(0) * quadratic(2)) * tail(s);
        });
  }
  expect_response("ST2CUT", {1, 0, 2, 0, 2, 1, 0.1, 0, 5, 4, 0, 0, 0.2, 0.05, 0, 0, 1, -1, 0, 0},
                  &grid::Signals::speed,
                  [&](Complex s) { return (2.0 * lag_of(s, 0.1) + 1.0) * tail(s) / 3.0; });
}

TEST(GridControls, StabiliserIsCutOutByALowVoltage) {
  const LoneControl control("IEEEST", {5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 4, 1, 1, -1, 0, 0.8});
  const auto output = [&](double change) {
    return control.run(to_tensor(control.states), &grid::Signals::voltage, change)[1]
        .item<double>();
  };
  EXPECT_NEAR(output(-0.19), -0.19, 1e-12);
  EXPECT_EQ(output(-0.21), 0);
}

TEST(GridControls, ValveStopsAtItsLimitAndLeavesAtOnce) {
  const LoneControl control("TGOV1", {0.05, 0.5, 0.9, 0, 0, 0, 0});
  const auto rate = [&](double speed) {
    return control.run(to_tensor(Numbers{0.9}), &grid::Signals::speed, speed)[0].item<double>();
  };
  EXPECT_EQ(rate(-0.1), 0);
  EXPECT_NEAR(rate(0), -0.1 / 0.5, 1e-12);
}

TEST(GridControls, LimitThatIsViolatedAtRestIsNamedAndWidened) {
  const LoneControl control("TGOV1", {0.05, 0.5, 0.7, 0, 0, 0, 0});
  EXPECT_THAT(control.survey.violations, ElementsAre("tgov1_valve[1_1] by 0.1"));
  EXPECT_THAT(to_vector(control.run(to_tensor(control.states), &grid::Signals::speed, -0.1)),
              Pointwise(DoubleNear(1e-8), {0.0, 0.8}));
}

TEST(GridControls, ImpossibleValuesNameTheirRecord) {
  EXPECT_THAT(error_of([] { LoneControl("TGOV1", {0, 0.5, 1, 0, 0, 0, 0}); }),
              HasSubstr("case.dyr:1: in this TGOV1 record, R must be positive"));
  EXPECT_THAT(error_of([] { LoneControl("SEXS", {0.1, 10, 100, -1, -5, 5}); }),
              HasSubstr("negative"));
}

}  // namespace
}  // namespace odeon::test
