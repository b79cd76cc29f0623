#include "odeon/apps/console.h"
#include "odeon/apps/report/report.h"
#include "odeon/apps/report/space_time.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

/// A study's results, as a command would tell them.
struct ToldStudy {
  explicit ToldStudy(const Study& study)
      : models{study.model},
        assessment(models, study.problem, {}, study.execution, false),
        summary{"title", study.problem, models, assessment, {}, study.execution} {}

  nlohmann::json figure(const std::string& title) const {
    const auto page = make_report(summary, {});
    const std::string mark = "const report = ";
    const auto start = page.rfind(mark) + mark.size();
    const auto report = nlohmann::json::parse(page.substr(start, page.find(";\n", start) - start));
    for (const auto& drawn : report["figures"]) {
      if (drawn["title"] == title) return drawn;
    }
    return {};
  }

  Models models;
  Assessment assessment;
  RunSummary summary;
};

/// Each u[i] stays at i, and its data are off by `2 * (i % 2)`.
Study resting_cells(int cells, const std::string& observe = "[u]") {
  std::string csv = "t";
  std::string row;
  for (int i = 0; i < cells; ++i) {
    csv += fmt::format(",u[{}]", i);
    append_cell(row, i + 2 * (i % 2));
  }
  return Study(fmt::format(R"yaml(
physics:
  equations: {{u: 0}}
  states: {{u: {{expr: "linspace(0, cells - 1, cells)"}}}}
  parameters: {{cells: {}}}
solver: {{method: rk4, step: 1}}
data: {{file: data.csv, time: t, observe: {}}})yaml",
                           cells, observe),
               Backend::Eager, fmt::format("{0}\n0{1}\n1{1}\n", csv, row));
}

TEST(LongVector, HasOneNoteAndOneError) {
  const auto study = resting_cells(12);
  EXPECT_THAT(study.problem.notes,
              ElementsAre(HasSubstr("2 rows"), "'u': 24 values from 0 to 13, in 12 columns"));
  EXPECT_THAT(summary_rows(ToldStudy(study).summary),
              testing::Contains(testing::Pair("data RMSE", "u 1.41 over 12 elements")));
}

TEST(LongVector, IsDrawnWithItsDataAndItsError) {
  const auto study = resting_cells(10);
  const ToldStudy told(study);
  EXPECT_EQ(told.figure("u")["field"]["values"][13], 3);
  EXPECT_EQ(told.figure("Observed u")["field"]["values"][13], 5);
  EXPECT_EQ(told.figure("Error of u: model minus observed")["field"]["values"][13], -2);
}

TEST(LongVector, WithFewSensorsShowsEachAsACurve) {
  const auto study = resting_cells(10, "['u[3]']");
  EXPECT_EQ(ToldStudy(study).figure("u[3]")["curves"].size(), 2);
}

TEST(LongVector, OfFittedValuesTakesOneRowAndOneFigure) {
  const Study study(R"yaml(
physics:
  equations: {y: sum(k)}
  states: {y: 0}
  parameters: {k: {fit: [1, 2, 3, 4, 5, 6, 7, 8, 9]}}
time: {end: 1})yaml",
                    Backend::Eager);
  const ToldStudy told(study);
  EXPECT_THAT(summary_rows(told.summary),
              testing::Contains(testing::Pair("k", "9 values from 1 to 9, in metrics.json")));
  EXPECT_EQ(told.figure("Fitted k")["curves"][0]["y"][8], 9);
}

TEST(LongVector, PictureIsThinnedAndKeepsItsCorners) {
  const auto times = evenly_spaced(0, 1, 500);
  std::vector<int64_t> elements;
  for (int64_t i = 0; i < 10'000; ++i) elements.push_back(i);
  const auto field =
      space_time(times, elements, to_tensor(times, {-1, 1}) * to_indices(elements) + 1);
  EXPECT_LT(field.values.size(), 25'000);
  EXPECT_EQ(field.values.front(), 1);
  EXPECT_EQ(field.values.back(), 10'000);
}

}  // namespace
}  // namespace odeon::test
