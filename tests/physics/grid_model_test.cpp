#include <fmt/ranges.h>

#include <regex>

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
               "1, 'A', 0, 0, 99, -99, 1.04, 0, 25, 0, 0.0608\n1, '1', 0, 0, 99, -99, 1.04, 0, 75"),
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

/// The 9-bus case with other machines, and its named values at some times.
struct DetailedNineBus {
  DetailedNineBus(const std::string& dyr, const std::string& physics, const std::string& time,
                  Backend backend, const std::string& raw = nine_bus("raw"))
      : study(fmt::format("physics: {{module: grid, case: '{}', machines: '{}', {}}}\n{}",
                          files.write("case.raw", raw).string(),
                          files.write("case.dyr", dyr).string(), physics, time),
              backend),
        states(study.solution().states) {}

  Tensor operator()(const std::string& name) const {
    return evaluate_columns(*study.model, study.problem.outputs, states, {name});
  }

  Folder files;
  Study study;
  Tensor states;
};

TEST(GridModel, EveryModelRestsForTwentySeconds) {
  const std::vector<std::vector<std::string>> by_role{
      {"GENROU' 1 6 0.03 0.5 0.05 6 1 0.9 0.86 0.12 0.2 0.09 0.05 0.1 0.4",
       "GENROE' 1 6 0.03 0.5 0.05 6 1 0.9 0.86 0.12 0.2 0.09 0.05 0.1 0.4",
       "GENSAL' 1 9 0.04 0.06 8 1 0.6 0.4 0.15 0.1 0.05 0.1 0.4",
       "GENSAE' 1 9 0.04 0.06 8 1 0.6 0.4 0.15 0.1 0.05 0.1 0.4"},
      {"SEXS' 1 0.1 10 50 0.05 -5 5",
       "IEEET1' 1 0.02 20 0.2 5 -5 1 0.3 0.06 0.35 0 2.3 0.1 3.1 0.3",
       "IEEEX1' 1 0 20 0.2 0 0 0 0 0 0.3 0.06 0.35 0 2.3 0.1 3.1 0.3",
       "EXDC2' 1 0.02 20 0.02 1 1 5 -4 1 0.8 0.07 1.2 0 1 0.1 2 0.3",
       "ESDC2A' 1 0.02 25 0.05 0 0 5 -5 -0.05 0.5 0.1 1 0 2.5 0.3 3.4 1",
       "EXST1' 1 0.02 1 -1 1 10 50 0 6 -6 0.1 0.01 1",
       "ESST1A' 1 1 1 0.02 1 -1 1 10 0 0 50 0.02 9 -9 6 -6 0.1 0 1 2 1",
       "ESST3A' 1 0.02 0.2 -0.2 8 1 5 20 0 99 -99 1 3.6 0.4 5.4 0.9 0.01 3.8 3.3 0.4 99 0",
       "EXAC1' 1 0.02 0 0 100 0.05 9 -9 0.8 0.05 1 0.2 0.4 1 1 0.03 4 0.1",
       "ESAC1A' 1 0.02 0 0 100 0.05 14 -14 0.8 0.05 1 2.5 0.4 1 3 0.03 4 0.1 9 -9"},
      {"TGOV1' 1 0.05 0.5 0.7 0 2 7 0", "GAST' 1 0.05 0.4 0.1 3 2 2 2 0 0",
       "HYGOV' 1 0.05 1 8 0.05 0.5 0.2 2 0 1 1.2 0.5 0.08",
       "IEEEG1' 1 0 0 20 0.1 0 0.2 1 -1 2 0 0.1 0.3 0 8 0.6 0 0 0 0 0 0 0"},
      {"IEEEST' 1 2 0 0 0 0 0 0 0 0.1 0.05 0 0 5 5 1 0.1 -0.1 1.2 0.8",
       "ST2CUT' 1 4 0 6 0 0.01 0.01 0.1 0.1 3 3 0 0 0 0 0 0 0.1 -0.1 0.1 -0.1"}};
  const auto raw = replaced(nine_bus("raw"), "0.0, 0.1198", "0.01, 0.1198, 0.002, 0.05, 1.03");
  for (size_t first = 0; first < 10; first += 3) {
    std::string dyr;
    for (size_t bus = 1; bus <= 3; ++bus) {
      for (const auto& records : by_role)
        dyr += fmt::format("{} '{} /\n", bus, records[(first + bus) % records.size()]);
    }
    const DetailedNineBus grid(dyr, "", "time: {end: 20, output: [0, 20]}\nsolver: {step: 0.005}",
                               Backend::Fused, raw);
    EXPECT_LT(difference(grid.states[1], grid.states[0]), 1e-7) << dyr;
  }
}

const std::string kOneRoundRotor =
    "1 'GENCLS' 1 23.64 0 /\n3 'GENCLS' 1 3.01 0 /\n"
    "2 'GENROU' 1 6 0.03 0.5 0.05 6.4 0 0.9 0.86 0.12 0.2 0.09 0.05 0.1 0.4 /";

TEST(GridModel, BoundReactanceActsAsInTheFile) {
  const std::string fault = "faults: {bus: 7, trip: [5, 7]}";
  const std::string time = "time: {end: 0.5, output: [0, 0.15, 0.5]}\nsolver: {step: 0.005}";
  const DetailedNineBus bound(kOneRoundRotor, fault + ", parameters: {genrou_xpp: 0.11}", time,
                              Backend::Fused);
  const DetailedNineBus written(replaced(kOneRoundRotor, "0.09", "0.11"), fault, time,
                                Backend::Fused);
  for (const auto* name : {"delta", "bus_voltage", "q_gen", "efd", "bus_frequency"})
    EXPECT_LT(difference(bound(name), written(name)), 1e-7) << name;
}

TEST(GridModel, OutputsStartAtThePowerFlowAndFrequencyIsTheAnglesRate) {
  const DetailedNineBus grid(kOneRoundRotor, "faults: {load: {bus: 5, mw: 60, mvar: 10}}",
                             "time: {end: 3, output: [0, 2.999, 2.9995, 3]}\nsolver: {step: 0.005}",
                             Backend::Fused);
  const auto flow = solve_power_flow(case_of(nine_bus("raw")));
  EXPECT_THAT(to_vector(grid("bus_voltage")[0]), is_near(flow.magnitudes));
  EXPECT_THAT(to_vector(grid("bus_angle")[0]), is_near(flow.angles));
  EXPECT_NEAR(grid("p_gen")[0][1].item<double>(), flow.generation[1].real(), 1e-9);
  EXPECT_NEAR(grid("q_gen")[0][1].item<double>(), flow.generation[1].imag(), 1e-9);
  const auto angles = grid("bus_angle");
  EXPECT_LT(angles[3].max().item<double>(), -2 * std::numbers::pi)
      << "it has turned without wrapping";
  EXPECT_THAT(to_vector(grid("bus_frequency")[2]),
              Pointwise(DoubleNear(1e-5),
                        to_vector(60 + (angles[3] - angles[1]) / (0.002 * std::numbers::pi))));
}

TEST(GridModel, ConstantPowerIsDrawnWhateverTheVoltage) {
  const auto lossless =
      std::regex_replace(nine_bus("raw"), std::regex(R"((\n\d, \d, '1', )0\.\d+)"), "$01 0");
  const DetailedNineBus grid(kOneRoundRotor,
                             "loads: {power: 1}, faults: [{bus: 7, trip: [5, 7], load: {bus: 4, "
                             "mw: 20}}], parameters: {duration: 0.03}",
                             "time: {end: 0.4, output: [0, 0.4]}\nsolver: {step: 0.005}",
                             Backend::Fused, lossless);
  EXPECT_THAT(to_vector(grid("p_gen").sum(1)), Pointwise(DoubleNear(1e-7), {3.15, 3.35}));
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
