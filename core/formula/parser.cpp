#include "odeon/core/formula/parser.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numbers>

#include "odeon/core/formula/functions.h"

namespace odeon {
namespace {

constexpr size_t kLongestFormula = 100'000;
constexpr int kDeepestFormula = 500;

enum Precedence : uint8_t { kAny, kOr, kAnd, kNot, kComparison, kSum, kProduct, kSign, kPower };

struct Infix {
  std::string_view spelling;
  std::string_view function;
  Precedence precedence;
};

// Longer spellings first, so that `**` is not read as `*`.
constexpr std::array<Infix, 16> kInfixes{{{"**", "^", kPower},
                                          {"^", "^", kPower},
                                          {"*", "*", kProduct},
                                          {"/", "/", kProduct},
                                          {"%", "%", kProduct},
                                          {"@", "@", kProduct},
                                          {"+", "+", kSum},
                                          {"-", "-", kSum},
                                          {"<=", "<=", kComparison},
                                          {">=", ">=", kComparison},
                                          {"==", "==", kComparison},
                                          {"!=", "!=", kComparison},
                                          {"<", "<", kComparison},
                                          {">", ">", kComparison},
                                          {"and", "and", kAnd},
                                          {"or", "or", kOr}}};

/// Bytes past ASCII count as letters, so that Greek names work.
bool is_name_letter(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return std::isalnum(code) != 0 || letter == '_' || code >= 0x80;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

class FormulaParser {
 public:
  FormulaParser(std::string_view text, const Place& place) : text_(text), place_(place) {}

  Term whole() {
    if (text_.size() > kLongestFormula)
      fail(fmt::format("more than {} characters", kLongestFormula));
    auto term = expression(kAny);
    if (!rest().empty()) fail("expected an operator");
    return term;
  }

 private:
  [[noreturn]] void fail(std::string_view cause) {
    place_.fail("{} at character {} of the formula '{}'", cause, position_ + 1, excerpt(text_));
  }

  std::string_view rest() {
    position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
    return text_.substr(position_);
  }

  std::string_view word() {
    const auto ahead = rest();
    return ahead.substr(0, std::ranges::find_if_not(ahead, is_name_letter) - ahead.begin());
  }

  bool sees(std::string_view token) {
    return is_name_letter(token.front()) ? word() == token : rest().starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!sees(token)) return false;
    position_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("expected '{}'", token));
  }

  template <class... Terms>
  Term call(std::string_view function, Terms... arguments) {
    Term term{.kind = Term::Kind::Call, .name = std::string(function)};
    (append(term, std::move(arguments)), ...);
    return term;
  }

  void append(Term& call, Term argument) {
    call.depth = std::max(call.depth, argument.depth + 1);
    check_depth(call.depth);
    // Chained comparisons copy their middle terms, so nested ones outgrow the text.
    call.size += argument.size;
    if (call.size > kLongestFormula) fail(fmt::format("more than {} terms", kLongestFormula));
    call.arguments.push_back(std::move(argument));
  }

  void check_depth(int depth) {
    if (depth > kDeepestFormula) fail(fmt::format("nested more than {} deep", kDeepestFormula));
  }

  const Infix* next_infix(Precedence lowest) {
    const auto* found = std::ranges::find_if(kInfixes, [&](auto& op) { return sees(op.spelling); });
    if (found == kInfixes.end() || found->precedence < lowest) return nullptr;
    position_ += found->spelling.size();
    return found;
  }

  Term expression(Precedence lowest) {
    check_depth(++nesting_);
    auto left = operand(lowest);
    std::optional<Term> compared;  // The b of `a < b`, which a chained comparison reuses.
    while (const auto* infix = next_infix(lowest)) {
      const auto tighter = static_cast<Precedence>(infix->precedence + 1);
      auto right = expression(infix->precedence == kPower ? kSign : tighter);
      if (infix->precedence != kComparison) {
        compared.reset();
        left = call(infix->function, std::move(left), std::move(right));
        continue;
      }
      left = compared ? call("and", std::move(left), call(infix->function, *compared, right))
                      : call(infix->function, std::move(left), right);
      compared = std::move(right);
    }
    --nesting_;
    return left;
  }

  Term operand(Precedence lowest) {
    if (lowest <= kNot && accept("not")) return call("not", expression(kNot));
    if (accept("-")) return call("neg", expression(kSign));
    if (accept("+")) return expression(kSign);
    auto term = primary();
    while (accept("[")) term = subscript(std::move(term));
    return term;
  }

  Term subscript(Term vector) {
    const auto part = [&] {
      return sees(":") || sees("]") ? Term{.number = NAN} : expression(kAny);
    };
    auto term = call("[]", std::move(vector));
    append(term, sees(":") ? part() : expression(kAny));
    if (accept(":")) {
      term.name = "[:]";
      append(term, part());
      append(term, accept(":") ? part() : Term{.number = NAN});
    }
    expect("]");
    return term;
  }

  Term primary() {
    if (accept("(")) {
      auto term = expression(kAny);
      expect(")");
      return term;
    }
    const auto ahead = rest();
    if (!ahead.empty() && (is_digit(ahead.front()) || ahead.front() == '.')) {
      Term term;
      const auto [end, error] =
          std::from_chars(ahead.data(), ahead.data() + ahead.size(), term.number);
      if (error != std::errc{}) fail("expected a finite number");
      position_ += end - ahead.data();
      return term;
    }
    const std::string name(word());
    if (accept("pi")) return {.number = std::numbers::pi};
    if (!is_variable_name(name)) fail("expected a number, a name or '('");
    position_ += name.size();
    return accept("(") ? function_call(name) : Term{.kind = Term::Kind::Name, .name = name};
  }

  Term function_call(const std::string& name) {
    if (name == "initial") {
      const std::string state(word());
      if (!is_variable_name(state)) fail("'initial' takes the name of a state");
      position_ += state.size();
      expect(")");
      return {.kind = Term::Kind::Name, .name = "initial:" + state};
    }
    const auto found = formula_functions().find(name);
    if (found == formula_functions().end()) {
      std::vector<std::string> known;
      for (const auto& [other, function] : formula_functions()) {
        if (is_variable_name(other)) known.push_back(other);
      }
      fail(fmt::format("unknown function '{}' ({})", excerpt(name), suggest(name, known)));
    }
    auto term = call(name);
    append(term, expression(kAny));
    while (accept(",")) append(term, expression(kAny));
    expect(")");
    const auto& function = found->second;
    const auto count = term.arguments.size();
    if (count < function.fewest_arguments || count > function.most_arguments) {
      fail(fmt::format("'{}' takes {} argument(s), got {}", name,
                       std::clamp(count, function.fewest_arguments, function.most_arguments),
                       count));
    }
    return term;
  }

  std::string_view text_;
  const Place& place_;
  size_t position_ = 0;
  int nesting_ = 0;
};

}  // namespace

Term parse_formula(std::string_view text, const Place& place) {
  return FormulaParser(text, place).whole();
}

bool is_variable_name(const std::string& name) {
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, is_name_letter) &&
         name != "and" && name != "or" && name != "not" && name != "pi";
}

}  // namespace odeon
