#include "odeon/core/formula/formula.h"

#include <numbers>
#include <random>

#include "tests/support.h"

namespace odeon::test {
namespace {

double formula_at(const std::string& text, double x) {
  return Formula(text)([&](const std::string&) { return at::full({1, 1}, x, at::kDouble); })
      .item<double>();
}

TEST(Formula, FollowsPythonsPrecedenceWithCaretAsPower) {
  const std::vector<std::pair<std::string, double>> cases{{"1 + 2 * 3", 7},
                                                          {"2^3", 8},
                                                          {"2**3**2", 512},
                                                          {"-2^2", -4},
                                                          {"2^-1", 0.5},
                                                          {"8 / 4 / 2", 1},
                                                          {"1 - 2 - 3", -4},
                                                          {"-7 % 3", 2},
                                                          {"1 / 2", 0.5},
                                                          {"1e2 + .5", 100.5},
                                                          {"not 1 < 0", 1},
                                                          {"1 or 0 and 0", 1},
                                                          {"(1 < 2) + (1 < 2)", 2},
                                                          {"2 * -3", -6},
                                                          {"max(1, 5, 3)", 5},
                                                          {"clamp(7, 0, 2)", 2},
                                                          {"where(0, 1, 2)", 2},
                                                          {"pi", std::numbers::pi},
                                                          {"010", 10}};
  for (const auto& [text, value] : cases) EXPECT_EQ(constant_formula(text), value) << text;
}

TEST(Formula, ComparisonsChain) {
  EXPECT_EQ(formula_at("12 <= t < 13", 12), 1);
  EXPECT_EQ(formula_at("12 <= t < 13", 13), 0);
  EXPECT_EQ(formula_at("12 <= t < 13", 5), 0);
  EXPECT_EQ(formula_at("1 < t < 3 < 2 * t", 1.2), 0);
}

TEST(Formula, ErrorsNameThePlaceAndThePosition) {
  const auto error = [](const std::string& text) {
    return error_of([&] { Formula(text, {"a.yaml:3"}); });
  };
  EXPECT_THAT(error("1 + * 2"), AllOf(HasSubstr("a.yaml:3"), HasSubstr("character 5")));
  EXPECT_THAT(error("sinn(x)"), HasSubstr("did you mean 'sin'"));
  EXPECT_THAT(error("2 x"), HasSubstr("expected an operator"));
  EXPECT_THAT(error("where(x, 1)"), HasSubstr("takes 3"));
  EXPECT_THAT(error("torch.from_file('x')"), HasSubstr("expected an operator"));
  EXPECT_THAT(error("1e999"), HasSubstr("finite"));
}

TEST(Formula, RefusesRunawayNestingAndSize) {
  EXPECT_THAT(error_of([] { Formula(std::string(50'000, '(')); }), HasSubstr("nested more than"));
  EXPECT_THAT(error_of([] { Formula(std::string(50'000, '-') + "1"); }),
              HasSubstr("nested more than"));
  std::string doubling = "x";
  for (int i = 0; i < 60; ++i) doubling = "(0 < " + doubling + " < 1)";
  EXPECT_THAT(error_of([&] { const Formula formula(doubling); }), HasSubstr("terms"));
}

TEST(Formula, FuzzedTextGivesAValueOrAnInputError) {
  const std::vector<std::string> pieces{
      "x",    "y",     "1",    "2.5e",  "3",     ".",       "(",
      ")",    "(",     ")",    ",",     "+",     "-",       "*",
      "**",   "^",     "/",    "%",     "<",     "<=",      "==",
      "=",    " and ", " or ", "not ",  "sin(",  "max(",    "where(",
      "sum(", ":",     "@",    "diff(", "roll(", "concat(", "[",
      "]",    "0",     " ",    "pi",    "\xff",  "\"",      std::string(1, '\0')};
  std::mt19937 random(1);
  int evaluated = 0;
  for (int trial = 0; trial < 60'000; ++trial) {
    std::string text;
    for (auto length = 1 + random() % 9; length > 0; --length)
      text += pieces[random() % pieces.size()];
    try {
      EXPECT_EQ(Formula(text)([](const std::string&) {
                  return at::ones({2, 1}, at::kDouble);
                }).scalar_type(),
                at::kDouble)
          << text;
      ++evaluated;
    } catch (const InputError& error) {
      ASSERT_NE(error.what()[0], '\0');
    }
  }
  EXPECT_GT(evaluated, 1000);
}

}  // namespace
}  // namespace odeon::test
