#include "odeon/physics/grid/power_flow.h"

#include <random>

#include "odeon/physics/grid/admittance.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

using grid::Complex;
using testing::Contains;
using testing::IsEmpty;

/// The power flow's tolerance is 1e-10 pu of power, and these cases are far from their limits.
constexpr double kFlowAccuracy = 1e-9;

/// The sections of a RAW file of version 33. Bus 1 is a slack at 1 pu.
struct FlowFile {
  std::string buses = "2, 'B', 230.0, 2\n";
  std::string loads;
  std::string generators;
  std::string lines = "1, 2, '1', 0, 0.1\n";
  std::string transformers;
  std::string two_terminal;
  std::string vsc;
  std::string multi_terminal;

  grid::Case read() const {
    return grid::read_case(Folder().write(
        "flow.raw",
        fmt::format("0, 100, 33\n\n\n1, 'A', 230.0, 3\n{}0\n{}0\n0\n1, '1'\n{}0\n{}0\n{}"
                    "0\n0\n{}0\n{}0\n0\n{}0\nQ\n",
                    buses, loads, generators, lines, transformers, two_terminal, vsc,
                    multi_terminal)));
  }
};

grid::Case matpower_flow_case(const std::string& buses, const std::string& generators,
                              const std::string& branches, const std::string& dc_lines = "") {
  return grid::read_case(
      Folder().write("flow.m", fmt::format("mpc.baseMVA = 100;\nmpc.bus = [{}];\nmpc.gen = [{}];\n"
                                           "mpc.branch = [{}];\nmpc.dcline = [{}];\n",
                                           buses, generators, branches, dc_lines)));
}

/// The largest imbalance of power, from the case's own loads and the flow's generation.
double flow_imbalance(const grid::Case& network, const grid::PowerFlow& flow) {
  std::vector<Complex> sums;
  for (const auto& bus : network.buses) sums.push_back(bus.power);
  for (const auto& [i, j, admittance] : admittance_terms(network))
    sums[i] += flow.voltage(i) * std::conj(admittance * flow.voltage(j));
  for (size_t g = 0; const auto& unit : network.generators) sums[unit.bus] -= flow.generation[g++];
  double largest = 0;
  for (const auto sum : sums) largest = std::max(largest, std::abs(sum));
  return largest;
}

/// The generators that are past a limit, or off their set point with room to move towards it.
std::vector<std::string> out_of_complementarity(const grid::Case& network,
                                                const grid::PowerFlow& flow) {
  constexpr double kMargin = 2 * grid::kLimitMargin;
  std::vector<std::string> names;
  for (size_t g = 0; const auto& unit : network.generators) {
    const double power = flow.generation[g++].imag();
    if (!unit.held_bus || network.buses[unit.bus].kind == grid::Bus::Kind::Slack) continue;
    const double above = flow.magnitudes[*unit.held_bus] - unit.set_point;
    if (power > unit.q_max || power < unit.q_min || (above > kMargin && power > unit.q_min) ||
        (above < -kMargin && power < unit.q_max))
      names.push_back(fmt::format("{}_{}", network.buses[unit.bus].number, unit.id));
  }
  return names;
}

TEST(PowerFlow, LimitsApplyToRawAndNotToMatpower) {
  // Without real power, Q = V (V - 1) / 0.1: 1.1 pu at 1.1, and 0.525 pu at 1.05.
  const auto raw = FlowFile{.generators = "2, '1', 0, 0, 52.5, -50, 1.1\n"}.read();
  const auto matpower =
      matpower_flow_case("1 3 0 0 0 0 1 1 0 230; 2 2 0 0 0 0 1 1 0 230",
                         "1 0 0 1 -1 1 100 1; 2 0 0 52.5 -50 1.1 100 1", "1 2 0 0.1 0 0 0 0 0 0 1");
  for (const auto& flow :
       {solve_power_flow(raw), solve_power_flow(matpower, {.reactive_limits = true})}) {
    EXPECT_NEAR(flow.magnitudes[1], 1.05, kFlowAccuracy);
    EXPECT_EQ(flow.limited, 1);
    EXPECT_THAT(flow.notes, ElementsAre(HasSubstr("2_1 (upper, 52.5 Mvar)")));
  }
  for (const auto& flow :
       {solve_power_flow(matpower), solve_power_flow(raw, {.reactive_limits = false})}) {
    EXPECT_NEAR(flow.generation[1].imag(), 1.1, kFlowAccuracy);
    EXPECT_THAT(flow.notes, IsEmpty());
  }
}

TEST(PowerFlow, GeneratorIsReleasedOnceItsRivalIsLimited) {
  // Unlimited, the two pull against each other over a short line, and both pass a limit.
  const auto network =
      FlowFile{.buses = "2, 'B', 230, 2\n3, 'C', 230, 2\n",
               .generators = "2, '1', 0, 0, 10, -10, 1.05\n3, '1', 0, 0, 50, -50, 1.0\n",
               .lines = "1, 2, '1', 0, 0.1\n2, 3, '1', 0, 0.01\n"}
          .read();
  const auto flow = solve_power_flow(network);
  EXPECT_EQ(flow.limited, 1);
  EXPECT_EQ(flow.generation[1].imag(), 0.1);
  EXPECT_EQ(flow.magnitudes[2], 1);
}

TEST(PowerFlow, UnitsOfAPlantTakeOverFromOneAtItsLimit) {
  // The third has no range, so its set point means nothing.
  const auto flow = solve_power_flow(
      FlowFile{.generators = "2, 'A', 0, 0, 10, -10, 1.1\n2, 'B', 0, 0, 200, 0, 1.1\n"
                             "2, 'C', 0, 0, 5, 5, 0.9\n"}
          .read());
  EXPECT_EQ(flow.magnitudes[1], 1.1);
  EXPECT_EQ(flow.generation[1].imag(), 0.1);
  EXPECT_NEAR(flow.generation[2].imag(), 0.95, kFlowAccuracy);
  EXPECT_EQ(flow.generation[3].imag(), 0.05);
}

TEST(PowerFlow, WindMachinesTakeTheirLimitsFromAPowerFactor) {
  for (const auto& [mode, factor, set_point, expected] : {std::tuple(1, 0.8, 1.1, 0.05),
                                                          {2, 0.8, 1.1, 0.3},
                                                          {2, 0.8, 0.9, -0.3},
                                                          {3, -0.8, 1.1, -0.3}}) {
    const auto unit = fmt::format("2, '1', 40, 0, 5, -5, {}{}{}, {}\n", set_point,
                                  std::string(20, ','), mode, factor);
    EXPECT_NEAR(solve_power_flow(FlowFile{.generators = unit}.read()).generation[1].imag(),
                expected, kFlowAccuracy);
  }
}

TEST(PowerFlow, RemoteSetPointMayBeOutOfReach) {
  // No reactive power at all would pull the stiff bus 3 down to 0.9 pu.
  const auto network = FlowFile{.buses = "2, 'B', 230, 2\n3, 'C'\n",
                                .generators = "2, '1', 5, 0, 3, -3, 0.9, 3\n",
                                .lines = "1, 3, '1', 0, 0.01\n2, 3, '1', 0, 1\n"}
                           .read();
  EXPECT_THROW(solve_power_flow(network, {.reactive_limits = false}), NumericalError);
  EXPECT_EQ(solve_power_flow(network).generation[1].imag(), -0.03);
}

TEST(PowerFlow, GeneratorBehindASeriesCapacitorEndsAtItsLimit) {
  const auto flow = solve_power_flow(
      FlowFile{.generators = "2, '1', 0, 0, 10, -10, 0.95\n", .lines = "1, 2, '1', 0, -0.1\n"}
          .read());
  EXPECT_EQ(flow.generation[1].imag(), 0.1);
  EXPECT_THAT(flow.notes, Contains(HasSubstr("cannot hold it either: 2_1")));
}

TEST(PowerFlow, LimitsThatLeaveNoSolutionAreNamedAsTheCause) {
  const FlowFile file{.loads = "2, '1', 1, 1, 1, 600\n", .generators = "2, '1', 0, 0, 0.1, 0\n"};
  EXPECT_THAT(error_of([&] { solve_power_flow(file.read()); }), HasSubstr("reactive_limits=false"));
  EXPECT_THAT(
      error_of([] { solve_power_flow(FlowFile{.generators = "2, '1', 0, 0, 1, 2\n"}.read()); }),
      HasSubstr("flow.raw:10: the lower reactive limit, 2 Mvar"));
}

/// A meshed grid of 12 buses, and 8 plants of up to 3 units behind their own lines. The plants hold
/// their own buses or those of the grid, at times the same one, within narrow limits.
grid::Case random_flow_case(std::mt19937& random) {
  const auto between = [&](double low, double high) {
    return low + (high - low) * static_cast<double>(random() % 10'000) / 1e4;
  };
  grid::Case network;
  network.has_reactive_limits = true;
  const auto join = [&](size_t i, size_t j) {
    const double reactance = between(0.01, 0.12);
    network.branches.emplace_back(std::vector{i, j}, "1")
        .join(0, 1, 1.0 / Complex(reactance / 8, reactance));
  };
  constexpr size_t kMeshed = 12;
  std::vector<double> set_points;
  for (size_t i = 0; i < kMeshed + 8; ++i) {
    network.add_bus(std::ssize(network.buses) + 1, i == 0 ? 3 : (i < kMeshed ? 1 : 2), 230, 1, 0,
                    {});
    set_points.push_back(between(0.98, 1.04));
    if (i == 0) {
      network.generators.push_back({.held_bus = 0});
    } else if (i < kMeshed) {
      network.buses[i].power = {between(0, 0.4), between(-0.1, 0.2)};
      join(i, i - 1);
      join(i, random() % i);
    } else {
      const size_t outlet = 1 + random() % (kMeshed - 1);
      join(i, outlet);
      const size_t held = random() % 2 == 0 ? i : outlet;
      for (auto units = 1 + random() % 3; units > 0; --units) {
        const double lowest = between(-0.3, 0.05);
        network.generators.push_back({.bus = i,
                                      .id = std::to_string(units),
                                      .power = {between(0, 0.3), between(-0.1, 0.1)},
                                      .q_min = lowest,
                                      .q_max = lowest + std::max(between(-0.1, 0.6), 0.0),
                                      .held_bus = held,
                                      .set_point = set_points[held],
                                      .share = between(10, 100),
                                      .rating = between(0.5, 2)});
      }
    }
  }
  network.finish();
  return network;
}

TEST(PowerFlow, RandomCasesEndInComplementarityAndStayThereOnceSaved) {
  std::mt19937 random(17);
  for (int round = 0; round < 100; ++round) {
    auto network = random_flow_case(random);
    const auto flow = solve_power_flow(network);
    // A unit within kLimitMargin of a limit is put on it.
    EXPECT_LT(flow_imbalance(network, flow), 4 * grid::kLimitMargin) << round;
    EXPECT_THAT(out_of_complementarity(network, flow), IsEmpty()) << round;

    for (size_t i = 0; auto& bus : network.buses) bus.voltage = flow.voltage(i++);
    for (size_t g = 0; auto& unit : network.generators) unit.power = flow.generation[g++];
    const auto again = solve_power_flow(network);
    EXPECT_THAT(again.magnitudes, Pointwise(DoubleNear(kFlowAccuracy), flow.magnitudes)) << round;
    EXPECT_EQ(again.limited, flow.limited) << round;
  }
}

/// A load of 2 pu behind j0.1, which has V^2 = (1 +- sqrt(1 - 0.16)) / 2.
grid::PowerFlow loaded_line_from(double magnitude, double degrees) {
  return solve_power_flow(
      FlowFile{.buses = fmt::format("2, 'B', 230, 1, 1, 1, 1, {}, {}\n", magnitude, degrees),
               .loads = "2, '1', 1, 1, 1, 200\n"}
          .read());
}

TEST(PowerFlow, AnyStoredVoltageLeadsToTheUpperSolution) {
  const double upper = std::sqrt((1 + std::sqrt(0.84)) / 2);
  for (const double magnitude : {0.05, 0.2, 0.5, 1.0, 1.6}) {
    for (int degrees = -180; degrees < 180; degrees += 20) {
      const auto flow = loaded_line_from(magnitude, degrees);
      EXPECT_NEAR(flow.magnitudes[1], upper, kFlowAccuracy) << magnitude << " " << degrees;
      EXPECT_NEAR(flow.angles[1], -std::asin(0.2 / upper), kFlowAccuracy);
    }
  }
  EXPECT_THAT(loaded_line_from(0.2, -78).notes, Contains(HasSubstr("a second solution")));
}

TEST(PowerFlow, StaleAngleDoesNotLeaveAGeneratorBeyondItsPeak) {
  const auto flow = solve_power_flow(
      FlowFile{.buses = "2, 'B', 230, 2, 1, 1, 1, 1.0, 150\n", .generators = "2, '1', 500\n"}
          .read());
  EXPECT_NEAR(flow.angles[1], 30 * grid::kDegree, kFlowAccuracy);
}

TEST(PowerFlow, FlatStartCrossesAnyPhaseShift) {
  for (const int degrees : {30, 150, -150}) {
    const auto flow = solve_power_flow(
        FlowFile{.loads = "2, '1', 1, 1, 1, 200\n",
                 .lines = "",
                 .transformers = fmt::format("2, 1, 0\n0, 0.1\n1, 0, {}\n1\n", degrees)}
            .read());
    EXPECT_NEAR(flow.angles[1], loaded_line_from(1, 0).angles[1] + degrees * grid::kDegree,
                kFlowAccuracy);
  }
}

TEST(PowerFlow, OnlyASolvedFileThatIsFarOffIsNoted) {
  EXPECT_THAT(loaded_line_from(1, 0).notes, IsEmpty());
  EXPECT_THAT(loaded_line_from(0.9789, -11.79).notes, IsEmpty());
  EXPECT_THAT(loaded_line_from(1.0289, -11.79).notes,
              ElementsAre(HasSubstr("most at bus 2, by 0.0500 pu and 0.00 degrees")));
}

TEST(PowerFlow, IdleSlackPassesToTheFirstGeneratorBusOfMatpower) {
  const auto network =
      matpower_flow_case("1 3 50 0 0 0 1 1 0 230; 2 2 0 0 0 0 1 1 5 230; 3 2 0 0 0 0 1 1 0 230",
                         "1 0 0 9 -9 1 100 0; 3 20 0 9 -9 1 900 1; 2 0 0 9 -9 1 100 1",
                         "1 2 0 0.1 0 0 0 0 0 0 1; 1 3 0 0.1 0 0 0 0 0 0 1");
  const auto flow = solve_power_flow(network);
  EXPECT_NEAR(flow.generation[1].real(), 0.3, kFlowAccuracy);
  EXPECT_NEAR(flow.angles[1], 5 * grid::kDegree, kFlowAccuracy);
  EXPECT_THAT(network.notes, ElementsAre(HasSubstr("made bus 2 a slack, since the slack bus 1")));
}

TEST(PowerFlow, IdleSlackPassesToTheLargestPlantOfItsIslandInRaw) {
  FlowFile file{.buses = "2, 'B'\n3, 'C', 230, 3\n4, 'D', 230, 2\n5, 'E', 230, 2\n",
                .loads = "3, '1', 1, 1, 1, 50\n",
                .generators = "4, '1', 20\n5, '1', 0,,,,,, 900\n",
                .lines = "1, 2, '1', 0, 0.1\n3, 4, '1', 0, 0.1\n3, 5, '1', 0, 0.1\n"};
  EXPECT_NEAR(solve_power_flow(file.read()).generation[2].real(), 0.3, kFlowAccuracy);
  file.generators = "";
  EXPECT_THAT(
      error_of([&] { file.read(); }),
      HasSubstr("flow.raw:6: bus 3 has load or generation, but no path to a slack bus with"));
}

/// The loads in MW that a file's DC lines leave at its buses.
std::vector<double> dc_megawatts(const FlowFile& file) {
  std::vector<double> powers;
  for (const auto& bus : file.read().buses) powers.push_back(100 * bus.power.real());
  return powers;
}

/// From bus 1 to bus 2 over 10 ohms, with angles that are fixed at 15 and 20 degrees.
FlowFile two_terminal_file(const std::string& control, double reactance = 0) {
  return {.two_terminal = fmt::format("'DC', {0}\n1, 2, 15, 15, 0, {1}, 230, 1, 1, 2\n"
                                      "2, 2, 20, 20, 0, {1}, 230, 1, 1, 2\n",
                                      control, reactance)};
}

TEST(PowerFlow, EveryControlOfATwoTerminalLineGivesTheSameCurrent) {
  // 0.4 kA from 504 kV to 500 kV. The last is below VCMOD, so it orders 200.8 MW / 502 kV.
  for (const auto* control :
       {"1, 10, 201.6, 500", "1, 10, -200, 500", "2, 10, 400, 500", "1, 10, 201.6, 504, 0, 10",
        "1, 10, -200, 502, 0, 5", "1, 10, 200.8, 502, 501, 5"})
    EXPECT_THAT(dc_megawatts(two_terminal_file(control)),
                Pointwise(DoubleNear(1e-9), {201.6, -200.0}))
        << control;
  EXPECT_THAT(dc_megawatts(two_terminal_file("0, 10, 200, 500")), ElementsAre(0, 0));
  EXPECT_THAT(two_terminal_file("2, 10, 400, 500").read().notes,
              ElementsAre(HasSubstr("DC (201.6 MW from bus 1, 200 MW into bus 2)")));
}

TEST(PowerFlow, ConvertersDrawTheReactivePowerOfTheirCurrentsFundamental) {
  constexpr double kReactance = 40;
  const auto network = two_terminal_file("2, 10, 400, 500", kReactance).read();
  for (const auto& [bus, degrees, bridge_kv] : {std::tuple(0, 15, 252.0), {1, 20, 250.0}}) {
    // The current moves from valve to valve as a cosine, and each part of it lags by its own angle.
    const double start = degrees * grid::kDegree;
    const double drop = 3 / std::numbers::pi * kReactance * 0.4;
    const double end = std::acos(std::cos(start) * (bridge_kv - drop) / (bridge_kv + drop));
    Complex fundamental;
    for (int i = 0; i < 1000; ++i) {
      const double angle = start + (end - start) * (i + 0.5) / 1000;
      fundamental += std::polar(std::sin(angle), angle);
    }
    const auto power = network.buses[bus].power;
    // The midpoint rule is good to the square of its step.
    EXPECT_NEAR(power.imag() / std::abs(power.real()), std::tan(std::arg(fundamental)), 1e-7);
  }
}

TEST(PowerFlow, MultiTerminalLineObeysOhmsLaw) {
  // 0.6 kA from 509 kV to a junction at 503 kV, then 0.3 kA to 500 kV and 0.3 kA to 497 kV.
  for (const auto& [mode, sent, taken, pole] :
       {std::tuple(1, 305.4, -149.1, 1), {2, 600, -300, 1}, {1, 305.4, -149.1, -1}}) {
    const FlowFile file{
        .buses = "2, 'B'\n3, 'C'\n",
        .lines = "1, 2, '1', 0, 0.1\n1, 3, '1', 0, 0.1\n",
        .multi_terminal = fmt::format(
            "'MT', 3, 4, 3, {0}, 2\n1, {4}, {1},,, {3}\n2, {4}, 500,,, {3}\n3, {4}, {2},,, {3}\n"
            "1, 1\n2, 2\n3, 3\n4, 0\n1, 4, '1', 1, 10\n2, -4, '1', 1, 10\n3, 4, '1', 1, 20\n",
            mode, sent, taken, pole, "2, 20, 15, 0, 5, 230,,,,,")};
    // The currents are found to 1e-10 kA.
    EXPECT_THAT(dc_megawatts(file), Pointwise(DoubleNear(1e-7), {305.4, -150.0, -149.1}));
  }
}

TEST(PowerFlow, VscLineHasLossesAndHoldsAVoltageWithinItsLimits) {
  // 0.5 kA from 200 kV to 199 kV, and each converter loses 100 kW and 1 kW for each ampere.
  const auto with_limit = [](double most) {
    return FlowFile{.vsc = fmt::format("'VSC', 1, 2\n1, 1, 2, 200, 0.8, 100, 1\n"
                                       "2, 2, 1, 98.9, 1.02, 100, 1,,,,, {}, -50\n",
                                       most)};
  };
  EXPECT_THAT(dc_megawatts(with_limit(50)), Pointwise(DoubleNear(1e-7), {100.6, -98.9}));
  const auto network = with_limit(50).read();
  EXPECT_NEAR(network.buses[0].power.imag(), 0.75 * 1.006, kFlowAccuracy);
  EXPECT_NEAR(solve_power_flow(network).magnitudes[1], 1.02, kFlowAccuracy);
  EXPECT_EQ(network.generators.size(), 1);
  EXPECT_EQ(with_limit(10).read().buses[1].power.imag(), -0.1);
}

TEST(PowerFlow, MatpowerDcLineHoldsBothVoltages) {
  const auto network = matpower_flow_case(
      "1 3 0 0 0 0 1 1 0 230; 2 1 0 0 0 0 1 1 0 230", "1 0 0 9 -9 1 100 1",
      "1 2 0 0.1 0 0 0 0 0 0 1",
      "1 2 1 50 0 0 0 1.01 1.03 0 99 0 0 0 0 1 0.02; 1 2 0 50 0 0 0 1 1 0 99 0 0 0 0 0 0");
  const auto flow = solve_power_flow(network);
  EXPECT_THAT(flow.magnitudes, Pointwise(DoubleNear(kFlowAccuracy), {1.01, 1.03}));
  EXPECT_NEAR(flow.generation[0].real(), 0.02, kFlowAccuracy);
  EXPECT_LT(flow_imbalance(network, flow), kFlowAccuracy);
}

TEST(PowerFlow, IslandOnADcLineGetsASlackOrIsLeftOut) {
  auto file = two_terminal_file("2, 10, 400, 500");
  file.lines = "";
  file.loads = "2, '1', 1, 1, 1, 250\n";
  EXPECT_THAT(dc_megawatts(file), Pointwise(DoubleNear(1e-9), {201.6}));
  EXPECT_THAT(file.read().notes, Contains(HasSubstr("left out the island of bus 2")));
  file.generators = "2, '1'\n";
  EXPECT_NEAR(solve_power_flow(file.read()).generation[1].real(), 0.5, kFlowAccuracy);
  EXPECT_THAT(file.read().notes, Contains(HasSubstr("made bus 2 a slack")));
  file.buses = "2, 'B', 230, 4\n";
  EXPECT_THAT(dc_megawatts(file), ElementsAre(0));
}

TEST(PowerFlow, MistakesInDcLinesNameTheirLine) {
  for (const auto& [file, message] : std::vector<std::pair<FlowFile, std::string>>{
           {two_terminal_file("1, 10, 200, 0"), "flow.raw:15: a DC line's VSCHD must be positive"},
           {two_terminal_file("1, 10, -9000, 500, 0, 10"),
            "flow.raw:15: this DC line cannot carry"},
           {{.vsc = "'VSC', 1, 2\n1, 2, 1, 50\n2, 2, 1, -50\n"}, "flow.raw:16: one converter of"},
           {{.multi_terminal =
                 "'MT', 2, 2, 0, 1, 2\n1,,,,,,,,,,,, 9\n2,,,,,,,,,,,, 9\n1, 1\n2, 2\n"},
            "flow.raw:18: every DC bus of this line must be linked"}})
    EXPECT_THAT(error_of(std::bind_front(&FlowFile::read, file)), HasSubstr(message));
}

using PublicPowerFlows = WithSharedData;

TEST_F(PublicPowerFlows, SolvedFilesKeepTheirSolutions) {
  for (const auto* name : {"detailed/ieee14/ieee14.raw", "wecc179/wecc.raw", "ieee39/IEEE39.raw"}) {
    const auto network = grid::read_case(shared("data/grids") / name);
    const auto flow = solve_power_flow(network);
    // PSS/E stops at a mismatch of 0.1 MW, across reactances of about 0.1 pu.
    for (size_t i = 0; const auto& bus : network.buses)
      EXPECT_LT(std::abs(flow.voltage(i++) - bus.voltage), 1e-4) << name << " " << bus.number;
    EXPECT_THAT(out_of_complementarity(network, flow), IsEmpty());
  }
  EXPECT_THAT(solve_power_flow(grid::read_case(shared("data/grids/detailed/ieee14/ieee14.raw")),
                               {.reactive_limits = false})
                  .notes,
              ElementsAre(HasSubstr("far from the voltages stored in the file")));
}

TEST_F(PublicPowerFlows, AwkwardFilesAreSolved) {
  const auto solved = [](const std::string& name) {
    return solve_power_flow(grid::read_case(shared("cases/grids") / name));
  };
  for (const auto* name : {"version30.raw", "no_version.raw"})
    EXPECT_EQ(solved(name).angles, solved("base.raw").angles);
  EXPECT_EQ(solved("fixed_q.raw").generation[1].imag(), 0);
  EXPECT_THAT(solved("stale_angles.raw").notes, Contains(HasSubstr("from a flat start")));
  // The lines have no resistance, but the DC line loses 5 ohms times (0.04 kA)^2.
  EXPECT_NEAR(solved("dc_line.raw").generation[0].real(), -0.7 + 8e-5, 1e-7);
  EXPECT_NEAR(solved("slack_without_generator.m").generation[0].real(), 0.5, kFlowAccuracy);
}

}  // namespace
}  // namespace odeon::test
