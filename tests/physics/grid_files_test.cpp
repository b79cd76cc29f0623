#include <fmt/ranges.h>

#include <random>
#include <regex>

#include "tests/physics/grid_support.h"

namespace odeon::test {
namespace {

/// A RAW file from its sections, by their position in version 33. Bus 1 is a slack at 1 pu.
std::string raw_of(std::map<int, std::string> sections, int version = 33) {
  sections[0] = "1, 'A', 230, 3\n2, 'B', 115\n" + sections[0];
  sections[3] = "1, '1'\n" + sections[3];
  auto text = fmt::format("0, 100, {}\n\n\n", version);
  for (int i = 0; i <= sections.rbegin()->first; ++i) {
    text += sections[i] + "0\n";
    if ((i == 2 || i == 3) && version >= 36) text += sections[-i] + "0\n";
    if (i == 4 && version >= 34) text += sections[-1] + "0\n";
  }
  return text;
}

constexpr int kLoads = 1, kShunts = 2, kGenerators = 3, kLines = 4, kTransformers = 5,
              kSwitches = -1, kDroops = -2, kRatingSets = -3, kTables = 9;

Complex voltage_at_2(const std::map<int, std::string>& sections, int version = 33) {
  return solve_power_flow(case_of(raw_of(sections, version))).voltage(1);
}

std::string error_in(const std::string& text, const std::string& name = "case.raw") {
  return error_of([&] { case_of(text, name); });
}

MATCHER_P(is_complex, expected, "") { return std::abs(arg - Complex(expected)) < 1e-9; }

constexpr auto kTwoBuses = R"(function mpc = two
mpc.version = '2';
mpc.baseMVA = 100;
mpc.bus = [1 3 0 0 0 0 1 1 0 230 1 1.1 0.9; % the slack
           2, 1, 0, 0, 100, 0, 1, 1, 0, ...
           230, 1, 1.1, 0.9];
%{
mpc.baseMVA = 1;
%}
mpc.gen = [1 0 0 Inf -Inf 1 100 1 Inf 0];
mpc.branch = [
  1 2 0 0.1 0 0 0 0 0 30 1 -360 360
  1 2 0 0.1 0 0 0 0 0 0 0 -360 360
];
mpc.bus_name = {'It''s 100% ]'; 'B'};
)";

TEST(GridFiles, RawIsReadHoweverItIsTyped) {
  const auto raw = nine_bus("raw");
  const auto expected = voltages_of(case_of(raw));
  const auto blanks = std::regex_replace(raw, std::regex(", "), "  ");
  for (const auto& text :
       {replaced(raw, "'Generator 2'", "'O'NEIL, A/B'"),
        replaced(raw, "'Generator 2'", "'JONES' MILL'"),
        replaced(raw, "'Generator 2'", "\"A', B\""),
        replaced(blanks, "'Generator 2'", "'O'NEIL, A/B'"), blanks,
        replaced(raw, "5, '1', 1, 1, 1, 125.0,", "5\t'1' ,,,, +1.25D2 "),
        replaced(raw, "\nQ\n", ""), replaced(raw, "0 / End of transformers\n", ""),
        replaced(raw, "4, 5, '1'", "4, -5, '1'"),
        replaced(raw, "Three machines and nine buses", ""),
        replaced(raw, "Three machines", "2024 WINTER'S \xC4\xE3"),
        "\xEF\xBB\xBF" + std::regex_replace(raw, std::regex("\n"), "\r\n")}) {
    EXPECT_THAT(voltages_of(case_of(text)), is_near(expected)) << text;
  }
}

TEST(GridFiles, MistakesInRawNameTheirLine) {
  const auto raw = nine_bus("raw");
  for (const auto& [old, by, message] : std::vector<std::array<const char*, 3>>{
           {"Three machines and nine buses\n", "",
            "case.raw:3: this is a bus record where a title"},
           {"100.0, 33", "100.0, 37",
            "case.raw:1: the RAW version, in field 3, must be from 30 to 36"},
           {"125.0", "12x", "case.raw:14: PL, in field 6, must be a number, got '12x'"},
           {"4, 5, '1'", "4, 55, '1'", "case.raw:23: the case has no bus 55"},
           {"'Bus 4'", "'Bus 4", "case.raw:7: a quote is not closed"},
           {"9, 'Bus 9'", "8, 'Bus 9'", "case.raw:12: bus 8 is defined twice"},
           {"16.5, 3", "16.5, 2", "has no slack bus"},
           {"0 / End of transformers\nQ\n", "", "ends inside its transformer data"},
           {"3, 9, 0, '1'", "3, 9, 0, '1',,,,,,,, 0",
            "case.raw:6: bus 3 has load or generation, but no path"}}) {
    EXPECT_THAT(error_in(replaced(raw, old, by)), HasSubstr(message));
  }
}

TEST(GridFiles, EachVersionHasItsOwnColumns) {
  // A divider of j0.1 and the admittance 1 + j0.5, of which each kind of equipment gives a part.
  const auto expected = 1.0 / (1.0 + Complex(0, 0.1) * Complex(1, 0.5));
  const std::string rates = "9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9";
  for (int version = 31; version <= 36; ++version) {
    std::map<int, std::string> sections{
        {kLoads, "2, '1', 1, 1, 1, 0, 0, 0, 0, 60, -10\n2, '2', 0, 1, 1, 500\n"},
        {kShunts, "2, '1', 1, 30, 20\n2, '2', 0, 30, 20\n"},
        {kGenerators, fmt::format("1, '2', 0, 0, 9, -9, 1.2, 0, {}100, 0, 1, 0, 0, 1, 0\n",
                                  version >= 35 ? "0, " : "")},
        {16, version == 31 ? "2, 1, 1.1, 0.9, 0, 100, '', 25\n"
             : version < 35
                 ? "2, 1, 0, 1, 1.1, 0.9, 0, 100, '', 25\n2, 1, 0, 0, 1.1, 0.9, 0, 100, '', 9\n"
                 : "2, '1', 1, 0, 1, 1.1, 0.9, 0, 0, 100, '', 25\n"}};
    const auto ratings = version < 34 ? "9, 9, 9" : "'name', " + rates;
    sections[kLines] = fmt::format(
        "1, 2, '1', 0, {1}, 0.2, {0}, 7, 7, 0.1, 0.05, 1\n1, 2, '2', 0, 0.3, 0, {0}, 0, 0, 0, 0, "
        "0\n",
        ratings, version < 34 ? 0.1 : 0.2);
    if (version >= 34) {
      sections[kSwitches] = fmt::format("1, 2, '@1', 0.2, {0}, 1\n1, 2, '@2', 0.2, {0}, 0\n",
                                        version < 36 ? rates : "'set'");
      sections[kDroops] = "'droop', 1, 2, 0, -9, 9, 0.99, 1.01, 0.9, 1.1\n";
      sections[kRatingSets] = "'set', 'its purpose', " + rates + "\n";
      sections[kLoads] += "2, '3', 1, 1, 1, 20, 5, 0, 0, 0, 0, 1, 1, 0, 20, 5, 1\n";
    }
    auto text = raw_of(sections, version);
    if (version >= 35) {
      text =
          "@!IC,SBASE,REV\n" +
          replaced(text, "\n\n\n",
                   "\n\n\nGENERAL, THRSHZ=0.0001\nRATING, 1, \"A\", \"B\"\n0 / END\n@! I,'NAME'\n");
    }
    EXPECT_THAT(solve_power_flow(case_of(text)).voltage(1), is_complex(expected)) << version;
  }
}

constexpr auto kVersion30 = R"(0, 100.0, 30
A divider of j0.1 and the admittance 1 + j0.5

1, 'A', 230.0, 3, 0.0, 0.0, 7, 7, 1.0, 10.0, 1
2, 'B', 230.0, 1, 40.0, 20.0, 7, 7, 1.0, 10.0, 1
0 / loads
2, '1', 1, 1, 1, 0, 0, 0, 0, 60, 0
0 / generators
1, '1'
0 / branches
1, 2, '1', 0, 0.1, 0, 9, 9, 9, 0.0, 0.0, 0.0, 0.0, 1
0 / transformers
0 / areas
0 / two-terminal lines
0 / VSC lines
0 / switched shunts
2, 1, 1.1, 0.9, 0, 100.0, ' ', 30.0, 1, 30.0
0 / the rest
)";

TEST(GridFiles, Version30IsKnownByItsBuses) {
  const auto expected =
      std::polar(1.0, 10 * grid::kDegree) / (1.0 + Complex(0, 0.1) * Complex(1, 0.5));
  const auto unnamed = replaced(kVersion30, "100.0, 30", "100.0 / PSS/E-30.3");
  for (const auto& text :
       {std::string(kVersion30), unnamed, replaced(unnamed, "100.0, ' '", "' '")})
    EXPECT_THAT(solve_power_flow(case_of(text)).voltage(1), is_complex(expected)) << text;
  EXPECT_THAT(case_of(unnamed).notes, ElementsAre(HasSubstr("read as version 30")));
  EXPECT_THAT(error_in(replaced(unnamed, "9, 9, 9,", "9, 9, 9, 0.98, 0.0,")),
              AllOf(HasSubstr("case.raw:11: "), HasSubstr("older than RAW version 30")));
}

TEST(GridFiles, LaterLayoutIsReadWhateverTheHeaderSays) {
  const auto raw = replaced(nine_bus("raw"), "16.5, 3", "16.5, 3, 1, 1, 1, 1.04, 0.0");
  for (const auto* header : {"100.0", "100.0, 30"}) {
    const auto network = case_of(replaced(raw, "100.0, 33, 0, 1, 60.0", header));
    EXPECT_THAT(voltages_of(network), is_near(voltages_of(case_of(raw))));
    EXPECT_THAT(network.notes, ElementsAre(HasSubstr("read as version 33")));
  }
}

TEST(GridFiles, GeneratorWithADroopKeepsItsReactivePower) {
  const auto network =
      case_of(replaced(raw_of({{kDroops, "'D', 1, 2\n"},
                               {kGenerators, "2, '1', 0, 110" + std::string(27, ',') + "'D'\n"},
                               {kLines, "1, 2, '1', 0, 0.1\n"}},
                              36),
                       "115", "115, 2"));
  EXPECT_THAT(solve_power_flow(network).voltage(1), is_complex(1.1));
  EXPECT_THAT(network.notes, ElementsAre(HasSubstr("droop")));
}

/// A winding's line with the correction table `table`.
std::string winding_with_table(const std::string& ratio_and_angle, int table, int version) {
  const size_t commas = version >= 35 ? 21 : (version == 34 ? 20 : 11);
  return fmt::format("{}{}{}\n", ratio_and_angle, std::string(commas, ','), table);
}

TEST(GridFiles, CorrectionTablesScaleTheImpedanceByRatioOrAngle) {
  for (int version = 31; version <= 36; ++version) {
    const auto* tables =
        version < 34 ? "1, 0.9, 1.4, 1.0, 1.0, 1.1, 0.6, 0, 0\n2, -30, 2, 0, 1, 30, 2\n"
                     : "1, 0.5, 3, 0, 0.6, 3, 0, 0.7, 3, 0, 0.8, 3, 0, 0.9, 1.4, 0, 1, 1, 0\n"
                       "1.1, 0.6, 0, 0, 0, 0\n2, -30, 2, 0.3, 0, 1, 0, 30, 2, 0, 0, 0, 0\n";
    for (const auto& [ratio, degrees, table, factor] :
         {std::tuple(1.05, -10, 1, Complex(0.8)),
          {1.2, 0, 1, 0.6},
          {1.05, -10, 2, Complex(4.0 / 3, version < 34 ? 0 : 0.1)}}) {
      const auto winding =
          winding_with_table(fmt::format("{}, 0, {}", ratio, degrees), table, version);
      EXPECT_THAT(voltage_at_2({{kShunts, "2, '1', 1, 100\n"},
                                {kTransformers, "1, 2, 0\n0.01, 0.1\n" + winding + "1\n"},
                                {kTables, tables}},
                               version),
                  is_complex(1.0 / std::polar(ratio, degrees * grid::kDegree) /
                             (1.0 + factor * Complex(0.01, 0.1))))
          << version << " " << winding;
    }
  }
}

TEST(GridFiles, CorrectionOfThreeWindingsIsOfALegOrOfAPair) {
  const auto voltage = [](const char* impedances, int table, int zcod) {
    return voltage_at_2(
        {{0, "3, 'C'\n"},
         {kShunts, "2, '1', 1, 100\n3, '1', 1, 50\n"},
         {kTransformers, fmt::format("1, 2, 3{}{}\n{}\n1\n{}1\n", std::string(19, ','), zcod,
                                     impedances, winding_with_table("1, 0, 0", table, 35))},
         {kTables, "1, 0.9, 2, 0, 1.1, 2, 0, 0, 0, 0\n"}},
        35);
  };
  // The legs are 0.1, 0.2 and 0.3, and the table doubles.
  constexpr auto kPairs = "0, 0.3,, 0, 0.5,, 0, 0.4";
  EXPECT_THAT(voltage(kPairs, 1, 0), is_complex(voltage("0, 0.5,, 0, 0.7,, 0, 0.4", 0, 0)));
  EXPECT_THAT(voltage(kPairs, 1, 1), is_complex(voltage("0, 0.3,, 0, 1.0,, 0, 0.4", 0, 0)));
}

TEST(GridFiles, MistakesInCorrectionTablesNameTheirLine) {
  const auto transformer = "1, 2, 0\n0, 0.1\n" + winding_with_table("1, 0, 0", 1, 33) + "1\n";
  for (const auto& [table, message] :
       {std::pair("2, 0.9, 1, 1.1, 1\n",
                  "case.raw:14: the file has no impedance correction table 1"),
        {"1, 1.1, 1, 0.9, 1\n", "case.raw:20: the points of an impedance correction table must"},
        {"1, 0.9, 1, 1.1\n", "case.raw:20: an impedance correction factor must be positive"}})
    EXPECT_THAT(error_in(raw_of({{kTransformers, transformer}, {kTables, table}})),
                HasSubstr(message));
}

TEST(GridFiles, ConstantCurrentLoadDrawsInProportionToTheVoltage) {
  EXPECT_THAT(
      voltage_at_2({{kLoads, "2, '1', 1, 1, 1, 0, 0, 0, 50\n"}, {kLines, "1, 2, '1', 0, 0.1\n"}}),
      is_complex(0.95));
}

TEST(GridFiles, EveryCodeGivesTheSameTransformer) {
  // Ratios 1.05 at 30 degrees and 0.95 around 0.03 + j0.04 pu; its own base is 200 MVA and 241.5
  // kV.
  const auto expected =
      0.95 / std::polar(1.05, 30 * grid::kDegree) / (1.0 + 0.95 * 0.95 * Complex(0.03, 0.04));
  const std::array windings{"1.05, 241.5, 30\n0.95, 0", "241.5, 241.5, 30\n109.25",
                            "1, 241.5, 30\n0.95, 0"};
  const std::array impedances{"0.03, 0.04, 200", "0.06, 0.08, 200", "12e6, 0.1, 200"};
  const std::array magnetising{"0.006, -0.008", "661500, 0.0055125"};
  for (int code = 0; code < 18; ++code) {
    const auto transformer = fmt::format("1, 2, 0, '1', {}, {}, {}, {}\n{}\n{}\n", 1 + code % 3,
                                         1 + code / 3 % 3, 1 + code / 9, magnetising.at(code / 9),
                                         impedances.at(code / 3 % 3), windings.at(code % 3));
    const auto flow = solve_power_flow(
        case_of(raw_of({{kShunts, "2, '1', 1, 100\n"}, {kTransformers, transformer}})));
    EXPECT_THAT(flow.voltage(1), is_complex(expected)) << transformer;
    EXPECT_THAT(flow.generation[0],
                is_complex(std::norm(expected) * (1.0 + 0.95 * 0.95 * Complex(0.03, 0.04)) +
                           Complex(0.006, 0.008)));
  }
}

TEST(GridFiles, ThreeWindingsAreAStarOfTwoWindingTransformers) {
  const std::array legs{"1, 4, 0\n0.01, 0.02\n1.02\n1\n", "2, 4, 0\n0, 0.08\n0.97, 0, -30\n1\n",
                        "3, 4, 0\n0.02, -0.01\n1.04\n1\n"};
  for (int status = 1; status <= 4; ++status) {
    std::map<int, std::string> sections{
        {0, "3, 'C', 20\n"},
        {kLoads, "2, '1', 1, 1, 1, 50, 20\n3, '1', 1, 1, 1, 30, 10\n"},
        {kLines, "1, 2, '1', 0, 0.5\n1, 3, '1', 0, 0.5\n"}};
    auto star = sections;
    star[0] += "4, 'star'\n";
    for (int leg = 0; leg < 3; ++leg)
      star[kTransformers] += status > 1 && leg == (status - 1) % 3 ? "" : legs.at(leg);
    sections[kTransformers] = fmt::format(
        "1, 2, 3, '2', 1, 1, 1, 0, 0, 2, '', {}\n0.01, 0.1, 100, 0.02, 0.07, 100, 0.03, 0.01, "
        "100\n1.02\n0.97, 0, -30\n1.04\n",
        status);
    EXPECT_THAT(voltage_at_2(sections), is_complex(voltage_at_2(star))) << status;
  }
}

TEST(GridFiles, UnsupportedEquipmentIsAnErrorUnlessItIsOff) {
  for (const auto& [section, record, name] : std::vector<std::tuple<int, std::string, std::string>>{
           {15, "'F', 2, 0, {}\n", "FACTS device"}, {18, "2, '1', {}\n", "induction machine"}}) {
    const auto text = raw_of({{kLines, "1, 2, '1', 0, 0.1\n"}, {section, record}});
    EXPECT_EQ(error_in(replaced(text, "{}", "0")), "no error");
    EXPECT_THAT(error_in(replaced(text, "{}", "1")),
                AllOf(HasSubstr(name), HasSubstr("not supported")));
  }
}

TEST(GridFiles, IsolatedBusesAreLeftOutByName) {
  const auto network = case_of(raw_of({{0, "3, 'C', 20, 4\n4, 'D'\n"},
                                       {kLoads, "3, '1', 1, 1, 1, 50\n"},
                                       {kLines, "1, 2, '1', 0, 0\n2, 3, '1', 0, 0.1\n"}}));
  EXPECT_THAT(voltages_of(network), is_near({1, 1, 0, 0}));
  EXPECT_THAT(network.notes,
              ElementsAre(HasSubstr("nothing supplies: 3, 4"), HasSubstr("to 1 branch")));
}

TEST(GridFiles, MatpowerKeepsTheShiftOfARatioOfZero) {
  EXPECT_THAT(solve_power_flow(case_of(kTwoBuses, "two.m")).voltage(1),
              is_complex(std::polar(1.0, -30 * grid::kDegree) / Complex(1, 0.1)));
}

TEST(GridFiles, MatpowerCodeIsRefused) {
  const std::string text = kTwoBuses;
  for (const auto* code : {"mpc.bus(:, 3) = mpc.bus(:, 3) / 1e3;", "mpc.baseMVA = 100 * 2;",
                           "mpc.gen = [1 2]';", "mpc = scale_load(2, mpc);", "define_constants"})
    EXPECT_THAT(error_in(text + code, "two.m"),
                AllOf(HasSubstr("two.m:16: "), HasSubstr("is code")));
  EXPECT_THAT(error_in(replaced(text, "0.1", "1/10"), "two.m"),
              HasSubstr("two.m:12: '1/10' in mpc.branch"));
  EXPECT_THAT(error_in(replaced(text, "0.1 0 ", "0.1 "), "two.m"),
              HasSubstr("13 columns instead of 12"));
  EXPECT_THAT(error_in(text + "mpc.dcline = [1 2 1];", "two.m"),
              HasSubstr("two.m:16: this row of mpc.dcline has 3 columns instead of 17"));
}

TEST(GridFiles, DetailedMachinesAreReducedAndEveryModelIsNamed) {
  const auto classical = model_of(nine_bus("raw"), nine_bus("dyr"));
  const auto reduced = model_of(
      replaced(replaced(nine_bus("raw"), "100.0, 0.0, 0.1198", "200.0, 0.0, 0.2"), "0.1813", "0.1"),
      "1 'GENCLS' '1 ' 23.64, 0 /\n/ a comment\n# Bob's machines\n"
      "2 'GENROU' 1 6 .03 .5 .05\n 3.2 1 1.8 1.7 0.2396 .5 .2 .1 0 0 /\n"
      "3,'GENSAL',1,5,.05,.1,3.01,0,1.3,1.2,.1813,.1,.08,0,0/\n"
      "3 'SEXS' 1 0.1 10 / 3 'USRMDL' 1 'MINE' 1 /\n2 'USRMDL' 1 'OWNGOV' 5 0 /\n7 'GENCLS' 1 3 0 "
      "/\n",
      {.detail = grid::Detail::Classical});
  EXPECT_THAT(reduced.inertia, is_near(classical.inertia));
  EXPECT_THAT(reduced.emf, is_near(classical.emf));
  EXPECT_THAT(reduced.damping, is_near({0, 2, 0}));
  EXPECT_THAT(reduced.grid.notes,
              ElementsAre(HasSubstr("1 GENROU, 1 GENSAL"), HasSubstr("GENCLS at bus 7"),
                          AllOf(HasSubstr("1 OWNGOV (51 % of generation)"), HasSubstr("1 SEXS"))));
}

TEST(GridFiles, MistakesInDyrNameTheirLine) {
  for (const auto& [old, by, message] : std::vector<std::array<const char*, 3>>{
           {"6.40 0.0 /", "6.40 0.0", "case.dyr:2: GENCLS takes an id and 2 parameters"},
           {"3.01 0.0 /", "3.01", "case.dyr:3: the file ends before"},
           {"3 'GENCLS'", "2 'GENCLS'", "case.dyr:3: this generator already has"},
           {"2 'GENCLS'", "1 'PSS2A' 1 5\n2 'GENCLS'", "case.dyr:2: this has no '/'"},
           {"6.40", "-6.40", "case.dyr:2: H cannot be negative"},
           {"3 'GENCLS'", "3 'GENTPJ'", "case.dyr, only GENTPJ"}}) {
    const auto machines = replaced(nine_bus("dyr"), old, by);
    EXPECT_THAT(error_of([&] { model_of(nine_bus("raw"), machines); }), HasSubstr(message));
  }
}

std::string mutated(std::string text, std::mt19937& random) {
  const std::array<std::string, 20> pieces{
      "'",   "\"", ",", "/", "\n", "0",   "-",     "1e308", "1e-320", "nan",
      "Inf", " ",  "[", "]", ";",  "...", "\n0\n", "4",     "\xFF",   "9999999999999999"};
  for (auto edits = 1 + random() % 3; edits > 0; --edits) {
    const auto at = random() % (text.size() + 1);
    const auto piece = random() % 4 == 0 ? text.substr(random() % (text.size() + 1), random() % 60)
                                         : pieces.at(random() % pieces.size());
    text.replace(at, random() % 40 == 0 ? text.size() : random() % 4, piece);
  }
  return text;
}

TEST(GridFiles, MutatedFilesAreReadOrRefusedByName) {
  const Folder folder;
  const std::map<std::string, std::string> files{
      {"case.raw", nine_bus("raw")}, {"case.dyr", nine_bus("dyr")}, {"case.m", kTwoBuses}};
  std::mt19937 random(8);
  for (const auto& [name, text] : files) {
    int read = 0;
    for (int round = 0; round < 600; ++round) {
      const auto file = folder.write(name, mutated(text, random));
      const auto example = [&](const std::string& kind) {
        return file.extension() == "." + kind ? file
                                              : source_file("examples/grid_nine_bus." + kind);
      };
      try {
        const auto numbers = name == "case.m"
                                 ? voltages_of(grid::read_case(file))
                                 : grid::DynamicModel(example("raw"), example("dyr")).emf;
        EXPECT_TRUE(to_tensor(numbers).isfinite().all().item<bool>()) << read_file(file);
        ++read;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), HasSubstr(name));
      } catch (const NumericalError& error) {
        EXPECT_THAT(error.what(), HasSubstr("the power flow"));
      }
    }
    EXPECT_GT(read, 20) << name;
  }
}

}  // namespace
}  // namespace odeon::test
