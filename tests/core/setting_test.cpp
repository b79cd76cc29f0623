#include "tests/support.h"

namespace odeon::test {
namespace {

const std::string kDecay =
    "physics:\n  equations: {y: -k * y}\n  states: {y: 1}\n  parameters: {k: 2}\ntime: {end: 1}\n";

TEST(Setting, UnknownKeyGivesFileLineAndSpelling) {
  EXPECT_THAT(error_of(kDecay + "solver:\n  rtoll: 1e-3\n"),
              HasSubstr("model.yaml:7: unknown key 'solver.rtoll'; did you mean 'rtol'?"));
  EXPECT_THAT(error_of(kDecay + "trian: {}"), HasSubstr("did you mean 'train'?"));
  EXPECT_THAT(error_of(kDecay + "train: {optimizers: [{adam: {learningrate: 1}}]}"),
              HasSubstr("did you mean 'learning_rate'?"));
  EXPECT_THAT(error_of(kDecay + "train: {optimizers: [adma]}"), HasSubstr("did you mean 'adam'?"));
  EXPECT_THAT(error_of("physics: {module: swing, parameters: {inertia: {fitt: 3}}}"),
              HasSubstr("did you mean 'fit'?"));
  EXPECT_THAT(error_of("physics: {module: swing, parameters: {inertia: {network: {input: [t]}}}}"),
              HasSubstr("did you mean 'inputs'?"));
}

TEST(Setting, RepeatedKeyNamesBothLines) {
  EXPECT_THAT(error_of(kDecay + "time: {end: 2}\n"),
              AllOf(HasSubstr("model.yaml:6: repeated key 'time'"), HasSubstr("model.yaml:5")));
}

TEST(Setting, NumbersAreReadAsPeopleMeanThem) {
  const auto setting = Setting::parse("{a: 010, b: 1e4, c: 1/12, d: 2.5, e: .nan}");
  EXPECT_EQ(setting["a"].as<int64_t>(), 10);
  EXPECT_EQ(setting["b"].as<int64_t>(), 10'000);
  EXPECT_EQ(setting["c"].as<double>(), 1.0 / 12);
  EXPECT_THAT(error_of([&] { setting["d"].as<int64_t>(); }), HasSubstr("whole number"));
  EXPECT_THAT(error_of([&] { setting["e"].as<double>(); }), HasSubstr("finite number"));
}

TEST(Setting, MergeKeysAreExpandedAndOwnKeysWin) {
  const auto setting = Setting::parse("base: &base {a: 1, b: 2}\nother: {<<: *base, b: 3}");
  EXPECT_EQ(setting["other"]["a"].as<double>(), 1);
  EXPECT_EQ(setting["other"]["b"].as<double>(), 3);
}

TEST(Setting, FormulaCutAtACommaIsRefused) {
  EXPECT_THAT(error_of("physics: {equations: {y: max(0, y)}}"),
              HasSubstr("put the formula in quotes"));
}

TEST(Setting, AliasBombAndDeepNestingAreRefused) {
  std::string bomb = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n";
  for (int i = 1; i < 30; ++i)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(error_of(bomb), HasSubstr("aliases expand"));
  EXPECT_THAT(error_of("a: " + std::string(200, '[') + std::string(200, ']')),
              HasSubstr("nested more than"));
}

TEST(Setting, AssignmentsChangeAddAndIndex) {
  const auto setting = Setting::parse("a: {b: 1}\nlist: [1, {c: 2}]");
  for (const auto* assignment : {"a.b=5", "new.key=[1, 2]", "list.1.c=7"})
    setting.assign(assignment);
  EXPECT_EQ(setting["a"]["b"].as<double>(), 5);
  EXPECT_THAT(setting["new"]["key"].as<Numbers>(), ElementsAre(1, 2));
  EXPECT_EQ(setting["list"].items()[1]["c"].as<double>(), 7);
  EXPECT_THAT(error_of([&] { setting.assign("list.2=0"); }),
              HasSubstr("--set list.2=0: 'list' is a list of 2"));
}

TEST(Setting, AssignedTextArrivesAsTypedAndSurvivesSaving) {
  for (const std::string text : {"%d/%m/%Y %H:%M",
                                 "#2",
                                 "cell #2",
                                 "10:30",
                                 "Time:",
                                 "*.csv",
                                 "&a",
                                 "&a b",
                                 "!x",
                                 "! x",
                                 "@home",
                                 "`a`",
                                 "007",
                                 "0x10",
                                 "---",
                                 "...",
                                 "--- a",
                                 "- k * y",
                                 "-",
                                 "? a",
                                 "|",
                                 ">",
                                 "> 3",
                                 "5\"",
                                 "'a",
                                 "\"a\" b",
                                 "it's",
                                 "{node}_pv",
                                 "{node} [kW]",
                                 "[kW] load",
                                 "a, b",
                                 "max(a",
                                 "a=b",
                                 "C:\\data",
                                 "a\u00A0+ b"}) {
    const auto setting = Setting::parse("{a: old, list: [old]}");
    setting.assign("a=" + text);
    setting.assign("list.0=" + text);
    EXPECT_EQ(setting["a"].as<std::string>(), text);
    const auto saved = Setting::parse(setting.yaml());
    EXPECT_EQ(saved["a"].as<std::string>(), text);
    EXPECT_THAT(saved["list"].as<std::vector<std::string>>(), ElementsAre(text));
  }
}

TEST(Setting, AssignedYamlIsParsedOrRefused) {
  const auto setting = Setting::parse("{gone: 1}");
  for (const auto* assignment : {"quoted='a: #b'", "map=fit: 2", "gone="})
    setting.assign(assignment);
  EXPECT_EQ(setting["quoted"].as<std::string>(), "a: #b");
  EXPECT_EQ(setting["map"]["fit"].as<double>(), 2);
  EXPECT_FALSE(setting["gone"].given());
  for (const auto* assignment :
       {"a=[1, 2", "a={b: %d}", "a=[!b]", "a=[*.csv]", "a=[b, #c]", "a=---\n# b"})
    EXPECT_THAT(error_of([&] { setting.assign(assignment); }), HasSubstr("--set a=")) << assignment;
}

TEST(Setting, SlipsInYamlAreNamed) {
  const auto refusal = [](const std::string& line) {
    return error_of([&] { Setting::parse("data:\n" + line + "\n"); });
  };
  EXPECT_THAT(refusal("\tfile: a"), HasSubstr("config:2: this line is indented with a tab"));
  for (const auto* line :
       {"\u00A0\u00A0file: a", "  file:\u00A0a", "  file: a\u00A0", "  y: a +\u00A0b"})
    EXPECT_THAT(refusal(line), HasSubstr("config:2: this line has a non-breaking space")) << line;
  EXPECT_THAT(refusal("  time_format: %H:%M"), HasSubstr("starts with % in quotes"));
  EXPECT_THAT(refusal("  file: *.csv"), HasSubstr("starts with * in quotes"));
  EXPECT_THAT(refusal("  y: !on"), HasSubstr("starts with ! in quotes"));
  for (const auto* line :
       {"  time: Test\u00A0Time", "  time: '\u00A0t'  # a,\u00A0b", "  a: {\n\tb: 1}", "\t# a: b"})
    EXPECT_EQ(refusal(line), "no error") << line;
}

TEST(Setting, WrittenConfigurationHasTheDefaultsAndReadsBackUnchanged) {
  const auto written = Config(Setting::parse(kDecay + "train: {optimizers: [adam]}")).source.yaml();
  EXPECT_THAT(written, AllOf(HasSubstr("rtol: 1e-08"), HasSubstr("learning_rate: 0.005"),
                             HasSubstr("precision: float64")));
  EXPECT_EQ(Config(Setting::parse(written)).source.yaml(), written);
}

}  // namespace
}  // namespace odeon::test
