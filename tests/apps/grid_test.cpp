#include <regex>

#include "odeon/apps/grid/commands.h"
#include "odeon/apps/grid/fault_list.h"
#include "odeon/apps/grid/fault_screen.h"
#include "odeon/core/data/csv.h"
#include "tests/physics/grid_support.h"

namespace odeon::test {
namespace {

std::vector<double> grid_column(const fs::path& file, const std::string& name) {
  return CsvFile(file, {name}).numbers(name);
}

struct DynamicCase {
  const char* folder;
  const char* raw;
  const char* dyr;
};

constexpr std::array<DynamicCase, 6> kDynamicCases{
    {{"wscc9", "wscc9_gencls.raw", "wscc9_gencls.dyr"},
     {"wscc9", "IEEE9_classical.raw", "IEEE9_classical.dyr"},
     {"kundur", "kundur_classical.raw", "kundur_classical.dyr"},
     {"kundur", "kundur.raw", "kundur_full.dyr"},
     {"ieee39", "ieee39_gencls.raw", "ieee39_gencls.dyr"},
     {"wecc179", "wecc.raw", "wecc_gencls.dyr"}}};

/// The tolerances are those of the data's README.
class GridReferences : public WithSharedData {
 protected:
  static fs::path file(const std::string& folder, const std::string& name) {
    return shared("data/grids") / folder / name;
  }
  command::Options run_on(const fs::path& input, std::vector<std::string> assignments) const {
    return {.input = input,
            .out = folder_ / "run",
            .overwrite = true,
            .assignments = std::move(assignments),
            .backend = Backend::Fused};
  }

  const grid::ModelOptions classical_{{.reactive_limits = false}, grid::Detail::Classical};
};

TEST_F(GridReferences, PowerFlowsMatch) {
  std::vector cases{file("ieee39", "IEEE39.raw"), file("case9", "case9.m"),
                    file("case39", "case39.m"), file("case2869pegase", "case2869pegase.m")};
  for (const auto& dynamic : kDynamicCases) cases.push_back(file(dynamic.folder, dynamic.raw));
  for (const auto& input : cases) {
    command::powerflow(run_on(input, {"reactive_limits=false"}));
    for (const auto& [column, tolerance] :
         {std::pair("bus", 0.0), {"vm_pu", 1e-5}, {"va_deg", 2e-3}}) {
      EXPECT_THAT(grid_column(folder_ / "run/powerflow.csv", column),
                  Pointwise(DoubleNear(tolerance),
                            grid_column(input.parent_path() / "reference/powerflow.csv", column)))
          << input;
    }
  }
}

TEST_F(GridReferences, LargePowerFlowCanKeepItsLimits) {
  auto options = run_on(file("case2869pegase", "case2869pegase.m"), {});
  command::powerflow(options);
  auto metrics = read_json(folder_ / "run/metrics.json");

  EXPECT_EQ(metrics["generators_beyond_limits"], 57);
  options.assignments = {"reactive_limits=true"};
  command::powerflow(options);
  metrics = read_json(folder_ / "run/metrics.json");
  EXPECT_GE(metrics["generators_at_limits"], 57);
  EXPECT_EQ(metrics["generators_beyond_limits"], 0);
}

TEST_F(GridReferences, MachinesStartAsInTheReferences) {
  for (const auto& [name, raw, dyr] : kDynamicCases) {
    const auto table = file(name, "reference/machines.csv");
    for (const auto& machines : {file(name, dyr), table}) {
      const grid::DynamicModel model(file(name, raw), machines, classical_);
      EXPECT_THAT(model.inertia, Pointwise(DoubleNear(1e-5), grid_column(table, "H_s")));
      EXPECT_THAT(model.emf, Pointwise(DoubleNear(1e-5), grid_column(table, "E_pu")));
      EXPECT_THAT(to_vector(to_tensor(model.angle) / grid::kDegree),
                  Pointwise(DoubleNear(2e-3), grid_column(table, "delta0_deg")));
    }
  }
}

TEST_F(GridReferences, DetailedModelsAreAllNamed) {
  const grid::DynamicModel model(file("wecc179", "wecc.raw"), file("wecc179", "wecc_full.dyr"),
                                 classical_);
  EXPECT_THAT(model.grid.notes, testing::Contains("reduced to classical machines: 29 GENROU"));
  std::map<std::string, int64_t> records;
  for (const auto& missing : model.missing) records[missing.name] = missing.records;
  EXPECT_EQ(records, (std::map<std::string, int64_t>{{"ESDC2A", 8},
                                                     {"ESST3A", 4},
                                                     {"EXST1", 17},
                                                     {"IEEEG1", 29},
                                                     {"IEEEST", 4},
                                                     {"ST2CUT", 25}}));
}

TEST_F(GridReferences, TrajectoriesMatch) {
  int compared = 0;
  for (const auto& [name, raw, dyr] : kDynamicCases) {
    for (const auto& entry : fs::directory_iterator(file(name, "reference"))) {
      std::smatch fault;
      const auto stem = entry.path().stem().string();
      if (!std::regex_match(stem, fault, std::regex(R"(fault_bus(\d+)_trip(\d+)-(\d+)_(\d+)ms)")))
        continue;
      const Study study(
          fmt::format("physics: {{module: grid, detail: classical, reactive_limits: false, "
                      "case: {}, machines: {}, faults: {{bus: {}, trip: "
                      "[{}, {}]}}, parameters: {{duration: {}e-3}}}}\n"
                      "time: {{end: 5, output: 0.01}}",
                      file(name, raw).string(), file(name, dyr).string(), fault.str(1),
                      fault.str(2), fault.str(3), fault.str(4)));
      const auto states = study.solution().states;
      const auto& machines = study.problem.system->info().states[0].labels;
      for (int64_t i = 0; const auto& machine : machines) {
        EXPECT_THAT(to_vector(states.select(1, i) / grid::kDegree),
                    Pointwise(DoubleNear(0.15), grid_column(entry, "delta_deg_" + machine)))
            << entry;
        EXPECT_THAT(to_vector(states.select(1, std::ssize(machines) + i++)),
                    Pointwise(DoubleNear(5e-5), grid_column(entry, "omega_pu_" + machine)))
            << entry;
      }
      ++compared;
    }
  }
  EXPECT_EQ(compared, 11);
}

TEST_F(GridReferences, ClearingTimesMatchToTheMillisecond) {
  for (const auto& [name, raw, dyr] : kDynamicCases) {
    const auto reference = file(name, "reference/cct.csv");
    command::screen(run_on(file(name, raw), {"detail=classical", "reactive_limits=false"}),
                    file(name, dyr), reference);
    const auto by_time = [](const fs::path& table) {
      std::map<double, double> buses;
      for (size_t row = 0; const double time : grid_column(table, "stable_s"))
        buses[time] = grid_column(table, "fault_bus")[row++];
      return buses;
    };
    EXPECT_EQ(by_time(folder_ / "run/cct.csv"), by_time(reference)) << raw;
  }
}

TEST_F(GridReferences, EveryClearingTimeOf39BusesHoldsForEveryDurationAndShorterSteps) {
  const Execution execution{Backend::Fused};
  const grid::Subject subject({.input = file("ieee39", "ieee39_gencls.raw")},
                              file("ieee39", "ieee39_gencls.dyr"), execution);
  const auto faults = branch_end_faults(subject.grid()->model().grid);
  grid::FaultScreen usual(subject, faults, {}, execution);
  grid::FaultScreen fine(subject, faults, {.search = {.stride = 1, .step = 0.004}}, execution);
  for (size_t fault = 0; fault < faults.size(); ++fault) {
    const auto found = usual.clearing_time(fault);
    const auto expected = fine.clearing_time(fault);
    EXPECT_EQ(found.status, expected.status);
    EXPECT_THAT(found.stable, testing::NanSensitiveDoubleEq(expected.stable));
  }
}

class GridCommands : public testing::Test {
 protected:
  /// The text of cct.csv after its header.
  std::string screen(const std::string& faults, const std::vector<std::string>& assignments = {},
                     const std::string& raw = nine_bus("raw"), Backend backend = Backend::Fused) {
    command::screen(
        {.input = folder_.write("case.raw", raw),
         .out = folder_ / "run",
         .overwrite = true,
         .assignments = assignments,
         .backend = backend},
        source_file("examples/grid_nine_bus.dyr"),
        faults.empty()
            ? ""
            : folder_.write("faults.csv", "fault_bus,trip_from,trip_to,trip_ckt\n" + faults));
    return replaced(read_file(folder_ / "run/cct.csv"),
                    "fault_bus,trip_from,trip_to,trip_ckt,stable_s,status\n", "");
  }

  nlohmann::json train(const std::string& name, const std::vector<std::string>& assignments = {}) {
    return train_file(source_file("examples/" + name + ".yaml"), folder_ / "run", assignments);
  }

  Folder folder_;
};

TEST_F(GridCommands, EachEndOfEveryBranchIsRankedByDefault) {
  EXPECT_THAT(screen(""), testing::StartsWith("7,5,7,1,0.161,critical\n"));
  const auto metrics = read_json(folder_ / "run/metrics.json");
  EXPECT_EQ(metrics["statuses"]["critical"], 12);
  EXPECT_EQ(metrics["statuses"]["islanded"], 6);
  EXPECT_EQ(metrics["worst"][0]["separating"], nlohmann::json({"2_1", "3_1"}));
  EXPECT_TRUE(std::ranges::is_sorted(
      std::span<const double>(grid_column(folder_ / "run/cct.csv", "stable_s")).first(12)));
}

TEST_F(GridCommands, StatusesTellTheOutcomesApart) {
  EXPECT_EQ(screen("7,7,2,1\n4,,,\n7,7,5,'1 '\n", {"longest=0.2"}),
            "7,5,7,1,0.161,critical\n4,,,,0.2,stable_throughout\n7,2,7,1,,islanded\n");
  EXPECT_EQ(screen("7,5,7,1.0\n", {"limit=30"}), "7,5,7,1,,unstable_at_once\n");
  auto raw = replaced(nine_bus("raw"), "0 / End of buses", "10, 'Spur'\n0 / End of buses");
  raw = replaced(raw, "0 / End of lines", "4, 10, '1', 0, 1e-7\n0 / End of lines");
  EXPECT_THAT(screen("10,4,10,1\n", {}, raw), HasSubstr("critical")) << "a dead spur is no island";
}

TEST_F(GridCommands, FailedRunIsNotTakenForAStableOne) {
  EXPECT_THROW(screen("7,5,7,1\n", {"residual.omega={expr: '1e-12 * log(1.00001 - omega)'}"}),
               NumericalError);
  EXPECT_THAT(read_file(folder_ / "run/cct.csv"), HasSubstr("7,5,7,1,,solver_failure"));
}

TEST_F(GridCommands, TextbooksFaultGivesTheReferenceTimeOnEachBackend) {
  const std::vector<std::string> coarse{"resolution=0.02", "longest=0.2", "end=1"};
  EXPECT_EQ(screen("7,5,7,1\n", coarse, nine_bus("raw"), Backend::Eager),
            screen("7,5,7,1\n", coarse));
  screen("7,5,7,1\n", {"resolution=1e-4"});
  EXPECT_NEAR(grid_column(folder_ / "run/cct.csv", "stable_s")[0], 0.1614, 2e-4);
}

TEST_F(GridCommands, BadFaultsAndSettingsAreNamed) {
  EXPECT_THAT(error_of([&] { screen("7,5,7,1\n7,5,,1\n"); }),
              HasSubstr("faults.csv:3: trip_to must be a bus number"));
  EXPECT_THAT(error_of([&] { screen("", {"limt=120"}); }), HasSubstr("did you mean 'limit'"));
  EXPECT_THAT(error_of([&] { screen("", {"longest=4"}); }), HasSubstr("longest must be"));
  screen("7,5,7,1\n");
  EXPECT_THAT(error_of([&] {
                command::screen(
                    {.input = folder_ / "case.raw", .out = folder_ / "run", .overwrite = true},
                    source_file("examples/grid_nine_bus.dyr"), folder_ / "run/cct.csv");
              }),
              HasSubstr("own input"));
}

TEST_F(GridCommands, TripsAndLoadStepsNeedNoFault) {
  command::screen({.input = source_file("examples/grid_nine_bus.raw"), .out = folder_ / "run"},
                  source_file("examples/grid_nine_bus.dyr"),
                  folder_.write("list.csv",
                                "fault_bus,trip_from,trip_to,trip_ckt,load_bus,load_mw\n,5,7,1,,\n,"
                                ",,,7,10\n,,,,7,90000\n"));
  EXPECT_THAT(read_file(folder_ / "run/cct.csv"),
              testing::EndsWith("load_mvar,stable_s,status\n,,,,7,90000,0,,unstable_at_once\n,5,7,"
                                "1,,,,,stable_throughout\n,,,,7,10,0,,stable_throughout\n"));
}

TEST_F(GridCommands, ResumedScreenKeepsItsRowsAndFinishesTheRest) {
  const auto whole = screen("");
  // A made-up result shows what was kept, and a kill has cut the last row short.
  write_file(folder_ / "run/cct.csv",
             "fault_bus,trip_from,trip_to,trip_ckt,stable_s,status\n7,5,7,1,0.05,critical\n5,5,7,1,"
             "0.01,crit");
  const auto resume = [&](const std::vector<std::string>& assignments) {
    command::screen(
        {.input = folder_ / "case.raw", .out = folder_ / "run", .assignments = assignments},
        source_file("examples/grid_nine_bus.dyr"), {}, true);
  };
  EXPECT_THAT(error_of([&] { resume({"limit=120"}); }), HasSubstr("cannot be resumed"));
  resume({});
  EXPECT_THAT(read_file(folder_ / "run/cct.csv"),
              testing::EndsWith(replaced(whole, "0.161", "0.05")));
  write_file(folder_ / "case.raw", replaced(nine_bus("raw"), "125.0", "126.0"));
  EXPECT_THAT(error_of([&] { resume({}); }), HasSubstr("cannot be resumed"));
}

TEST_F(GridCommands, ModelsThatAreLackingAreNamedWithTheirShare) {
  command::modes(
      {.input = source_file("examples/grid_nine_bus.raw"), .out = folder_ / "run"},
      folder_.write("case.dyr",
                    nine_bus("dyr") + "2 'WSIEG1' 1 0 0 /\n3 'SEXS' 1 0.1 10 100 0.05 -5 5 /"));
  const auto left_out = read_json(folder_ / "run/metrics.json")["models_left_out"];
  EXPECT_NEAR(left_out["WSIEG1"]["generation_percent"], 100 * 163 / (163 + 85 + 71.64), 0.01);
  EXPECT_EQ(left_out["SEXS on a classical machine"]["records"], 1);
}

TEST_F(GridCommands, AnyPhysicsWithAFaultIsScreenedNodeByNode) {
  // By equal areas, with a fault that takes all of the power.
  const auto clearing_time = [](double power) {
    const double rest = std::asin(power / 2.1);
    const double critical =
        std::acos((std::numbers::pi - 2 * rest) * std::sin(rest) - std::cos(rest));
    return std::sqrt(4 * 5 * (critical - rest) / (120 * std::numbers::pi * power));
  };
  const auto config = folder_.write("model.yaml", R"yaml(
physics:
  equations: {delta: omega, omega: "12 * pi * (power - 2.1 * sin(delta) * (t >= duration))"}
  states: {delta: {expr: asin(power / 2.1)}, omega: 0}
  parameters: {duration: 0.1, power: {nodes: [0.8, 1.5]}}
time: {end: 3})yaml");
  command::screen({.input = config, .out = folder_ / "run", .assignments = {"limit=180"}}, {});
  EXPECT_THAT(grid_column(folder_ / "run/cct.csv", "node"), ElementsAre(1, 0));
  EXPECT_THAT(grid_column(folder_ / "run/cct.csv", "stable_s"),
              Pointwise(DoubleNear(5e-4), {clearing_time(1.5) - 5e-4, clearing_time(0.8) - 5e-4}));
}

TEST_F(GridCommands, RunThatWasSavedWithoutDetailStaysClassical) {
  folder_.write("case.dyr",
                replaced(nine_bus("dyr"), "'GENCLS' 1 6.40 0.0",
                         "'GENROU' 1 6 0.03 0.5 0.05 6.4 0 0.9 0.86 0.1198 0.2 0.09 0.05 0 0"));
  train("grid_inertia",
        {"physics.detail=classical", "physics.pmu=false", "physics.keep_equilibrium=false",
         "physics.machines=" + (folder_ / "case.dyr").string()});
  const auto saved = read_file(folder_ / "run/config.yaml");
  write_file(folder_ / "run/config.yaml",
             std::regex_replace(saved, std::regex(" +(detail|pmu|keep_equilibrium): .*\n"), ""));
  command::predict({.input = folder_ / "run", .out = folder_ / "again"});
  EXPECT_THAT(grid_column(folder_ / "again/prediction.csv", "delta[2_1]"),
              is_near(grid_column(folder_ / "run/prediction.csv", "delta[2_1]")));
}

TEST_F(GridCommands, ParametersThatLeaveNoEquilibriumOrNoMachineAreRefused) {
  const auto error_with = [&](const std::string& assignment) {
    return error_of([&] {
      command::modes({.input = source_file("examples/grid_nine_bus.raw"),
                      .out = folder_ / "run",
                      .assignments = {assignment}},
                     source_file("examples/grid_nine_bus_full.dyr"));
    });
  };
  EXPECT_THAT(error_with("parameters.p_mech=[0.7, 3, 0.85]"), HasSubstr("omega[2_1] changes by"));
  EXPECT_THAT(error_with("parameters.genrou_xdp=0.01"),
              AllOf(HasSubstr("leakage"), HasSubstr("under 'parameters'")));
}

TEST_F(GridCommands, NamesStayText) {
  EXPECT_THAT(screen("7,5,7,=<b>\n", {}, replaced(nine_bus("raw"), "5, 7, '1'", "5, 7, '=<b>'")),
              HasSubstr("\"'=<b>\""));
  EXPECT_THAT(read_file(folder_ / "run/report.html"), Not(HasSubstr("(=<b>)")));
}

TEST_F(GridCommands, PinnOfAFaultMatchesTheSolverAndExports) {
  EXPECT_LT(train("grid_pinn")["rmse"]["solver"]["degrees_2_1"], 1e-4);
  EXPECT_NO_THROW(command::export_model({.input = folder_ / "run"}));
}

TEST_F(GridCommands, InertiasComeBackFromTwoOfThreeMachines) {
  for (const auto* start :
       {"1.3 * 23.64, 0.7 * 6.4, 1.3 * 3.01", "0.7 * 23.64, 1.3 * 6.4, 0.7 * 3.01",
        "1.3 * 23.64, 1.3 * 6.4, 1.3 * 3.01", "0.7 * 23.64, 0.7 * 6.4, 0.7 * 3.01"}) {
    const auto fitted = train(
        "grid_inertia", {fmt::format("physics.parameters.inertia.fit=[{}]", start)})["parameters"];
    for (const auto& [machine, inertia] : {std::pair("1_1", 23.64), {"2_1", 6.4}, {"3_1", 3.01}})
      EXPECT_NEAR(fitted.at(fmt::format("inertia[{}]", machine)), inertia, 0.01 * inertia) << start;
  }
}

TEST_F(GridCommands, LearnedGovernorPredictsAnUnseenFaultAndExports) {
  train("grid_governor");
  const std::vector<std::string> unseen{"physics.parameters.fault=4", "data.simulate.noise=0"};
  command::predict({.input = folder_ / "run", .out = folder_ / "learned", .assignments = unseen});
  command::simulate({.input = source_file("examples/grid_governor.yaml"),
                     .out = folder_ / "classical",
                     .assignments = unseen});
  const auto learned = read_json(folder_ / "learned/metrics.json")["rmse"]["data"];
  const auto classical = read_json(folder_ / "classical/metrics.json")["rmse"]["data"];
  ASSERT_EQ(learned.size(), 6);
  for (const auto& [state, error] : learned.items())
    EXPECT_LT(error, 0.1 * classical.at(state).get<double>()) << state;

  command::predict({.input = folder_ / "run",
                    .out = folder_ / "rest",
                    .assignments = {"physics.parameters.fault=0"}});
  EXPECT_THAT(grid_column(folder_ / "rest/prediction.csv", "omega[2_1]"),
              testing::Each(DoubleNear(1, 1e-9)));
  EXPECT_NO_THROW(command::export_model({.input = folder_ / "run"}));
  command::screen({.input = folder_ / "run", .out = folder_ / "screen"}, {});
  EXPECT_THAT(read_json(folder_ / "screen/metrics.json")["warnings"].dump(),
              HasSubstr("learned terms"));
  const double stable = grid_column(folder_ / "screen/cct.csv", "stable_s").at(0);
  const auto widest_after = [&](double duration) {
    const SavedRun run(folder_ / "run", {"physics.parameters.fault=1", "time.output=0.002",
                                         fmt::format("physics.parameters.duration={}", duration)});
    const auto angles = run.models[0]->forward(run.problem.outputs).narrow(1, 0, 3);
    return separation(angles).max().item<double>();
  };
  EXPECT_LT(widest_after(stable), std::numbers::pi);
  EXPECT_GT(widest_after(stable + 0.001), std::numbers::pi);
}

}  // namespace
}  // namespace odeon::test
