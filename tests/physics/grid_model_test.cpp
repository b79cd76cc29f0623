#include <fmt/ranges.h>

#include "tests/physics/grid_support.h"

namespace odeon::test {
namespace {

/// The 9-bus case with further lines of `physics`, solved for a second.
std::string nine_bus_study(const std::string& physics) {
  return fmt::format(
      "physics:\n  module: grid\n  case: {0}.raw\n  machines: {0}.dyr\n  {1}\ntime: {{end: 1, "
      "output: [1]}}\nsolver: {{rtol: 1e-10}}",
      source_file("examples/grid_nine_bus").string(), physics);
}

TEST(GridModel, InternalVoltagesAreTheTextbooks) {
  const auto model = model_of(nine_bus("raw"), nine_bus("dyr"));
  EXPECT_THAT(model.emf, Pointwise(DoubleNear(1e-4), {1.0566, 1.0502, 1.0170}));
  EXPECT_THAT(to_vector(to_tensor(model.angle) / grid::kDegree),
              Pointwise(DoubleNear(0.01), {2.2717, 19.7315, 13.1752}));
}

TEST(GridModel, ReactiveLimitFreesTheVoltage) {
  const auto network = case_of(replaced(nine_bus("raw"), "6.7, 300.0", "6.7, 2.0"));
  EXPECT_EQ(solve_power_flow(network, {.reactive_limits = false}).magnitudes[1], 1.025);
  const auto flow = solve_power_flow(network, {.reactive_limits = true});
  EXPECT_EQ(flow.limited, 1);
  EXPECT_EQ(flow.generation[1].imag(), 0.02);
  // Holding the voltage that the limit left must take just that power.
  const auto held =
      case_of(replaced(nine_bus("raw"), "1.025", fmt::format("{}", flow.magnitudes[1])));
  EXPECT_NEAR(solve_power_flow(held).generation[1].imag(), 0.02, 1e-8);
}

TEST(GridModel, PlantsShareARemoteBusByTheirPercentages) {
  const auto raw =
      replaced(replaced(nine_bus("raw"), "1.025, 0, 100.0, 0.0, 0.1198",
                        "1.03, 8, 100, 0, 0.1198, 0, 0, 1, 1, 75"),
               "1.025, 0, 100.0, 0.0, 0.1813", "1.03, 8, 100, 0, 0.1813, 0, 0, 1, 1, 25");
  const auto flow = solve_power_flow(case_of(raw));
  EXPECT_EQ(flow.magnitudes[7], 1.03);
  EXPECT_NEAR(flow.generation[1].imag(), 3 * flow.generation[2].imag(), 1e-12);
}

TEST(GridModel, OverloadedCaseNamesItsWorstBus) {
  const auto network = case_of(replaced(nine_bus("raw"), "125.0", "12500.0"));
  EXPECT_THROW(solve_power_flow(network), NumericalError);
  EXPECT_THAT(error_of([&] { solve_power_flow(network); }), HasSubstr("MVA at bus"));
}

TEST(GridModel, MachinesOnOneBusActAsTheirSum) {
  const auto whole = model_of(nine_bus("raw"), nine_bus("dyr"));
  const auto parts = model_of(
      replaced(nine_bus("raw"), "1, '1', 71.6, 27.0, 300.0, -300.0, 1.040, 0, 100.0",
               "1, 'A', 0, 0, 9, -9, 1.04, 0, 25, 0, 0.0608\n1, '1', 0, 0, 9, -9, 1.04, 0, 75"),
      nine_bus("dyr") + "1 'GENCLS' a 23.64 0 /");
  EXPECT_THAT(parts.names, ElementsAre("1_A", "1_1", "2_1", "3_1"));
  EXPECT_THAT(parts.angle,
              is_near({whole.angle[0], whole.angle[0], whole.angle[1], whole.angle[2]}));
  EXPECT_NEAR(parts.p_mech[0], whole.p_mech[0] / 4, 1e-9);
  EXPECT_NEAR(parts.inertia[0] + parts.inertia[1], whole.inertia[0], 1e-12);
  EXPECT_LT(std::abs(parts.reduce()[2] + parts.reduce()[6] - whole.reduce()[1]), 1e-9);
}

TEST(GridModel, EveryKindOfSourceAndLoadStartsInBalance) {
  auto raw = replaced(nine_bus("raw"), "0.0, 0.1198", "0.01, 0.1198, 0.002, 0.05, 1.03");
  raw = replaced(replaced(raw, "90.0, 30.0", "30, 10, 30, 10, 30, -10"), "0.0625\n1.0",
                 "0.0625\n1.02, 0, 10");
  const auto model = model_of(raw, replaced(nine_bus("dyr"), "3 'GENCLS'", "3 'REGCA1'"),
                              {.unmodelled_as_load = true});
  EXPECT_THAT(model.grid.notes,
              ElementsAre(HasSubstr("1 REGCA1"), HasSubstr("negative loads: 3_1")));
  const auto network = model.reduce();
  const std::array voltages{std::polar(model.emf[0], model.angle[0]),
                            std::polar(model.emf[1], model.angle[1])};
  for (size_t i = 0; i < 2; ++i) {
    const auto current = network[2 * i] * voltages[0] + network[2 * i + 1] * voltages[1];
    EXPECT_NEAR((voltages.at(i) * std::conj(current)).real(), model.p_mech[i], 1e-9);
  }
}

TEST(GridModel, WithoutAFaultItStaysAtRest) {
  auto rest = model_of(nine_bus("raw"), nine_bus("dyr")).angle;
  rest.resize(6, 1);
  EXPECT_THAT(Study(nine_bus_study(""), Backend::Eager).solve(), Pointwise(DoubleNear(1e-8), rest));
}

TEST(GridModel, IsMultiMachineInOtherUnits) {
  const auto model = model_of(nine_bus("raw"), nine_bus("dyr"));
  const auto steps = [&](bool imaginary) {
    std::vector<std::string> rows;
    for (const auto& [time, matrix] : {std::pair(0.0, model.reduce()),
                                       {0.1, model.reduce({6})},
                                       {0.2, model.reduce({.opened = 2})}}) {
      std::vector<double> parts;
      for (const auto value : matrix) parts.push_back(imaginary ? value.imag() : value.real());
      rows.push_back(fmt::format("[{}, {}]", time, parts));
    }
    return fmt::format("{{steps: [{}]}}", fmt::join(rows, ", "));
  };
  // The first machine is an infinite bus.
  auto expected =
      Study(
          fmt::format(
              "physics: {{module: multi_machine, machines: 3, states: {{delta: {}}}, parameters: "
              "{{inertia: [0, 6.4, 3.01], "
              "damping: 2 / (120 * pi), emf: {}, p_mech: {}, conductance: {}, susceptance: {}}}}}\n"
              "time: {{end: 1, output: [1]}}\nsolver: {{rtol: 1e-10}}",
              model.angle, model.emf, model.p_mech, steps(false), steps(true)),
          Backend::Eager)
          .solve();
  for (auto& speed : std::span(expected).last(3)) speed = 1 + speed / (120 * std::numbers::pi);
  const auto found =
      Study(nine_bus_study("faults: [{bus: 4}, {bus: 7, trip: [7, 5]}]\n  parameters: {fault: 2, "
                           "inertia: [0, 6.4, 3.01], damping: 2}"))
          .solve();
  EXPECT_THAT(found, Pointwise(DoubleNear(1e-6), expected));
  EXPECT_EQ(found[0], model.angle[0]);
}

TEST(GridModel, FaultsMustExistInTheCase) {
  EXPECT_THAT(error_of(nine_bus_study("faults: [{bus: 70}]")),
              HasSubstr("model.yaml:5: the case has no bus 70"));
  EXPECT_THAT(error_of(nine_bus_study("faults: [{bus: 7, trip: [7, 9]}]")),
              HasSubstr("no branch in service joins buses 7 and 9"));
  EXPECT_THAT(error_of(nine_bus_study("faults: [{bus: 7, trip: [7, 5, 2]}]")),
              HasSubstr("in service are '1'"));
  EXPECT_THAT(error_of("physics: {module: grid}"), HasSubstr("'physics.case' needs a value"));
}

}  // namespace
}  // namespace odeon::test
