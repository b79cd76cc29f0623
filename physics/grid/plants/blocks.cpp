#include "odeon/physics/grid/plants/blocks.h"

#include <algorithm>

namespace odeon::grid {
namespace {

/// Files round their numbers, so a smaller excess is not worth a word.
constexpr double kReportedExcess = 1e-6;
/// A value that rests on a limit is put this far inside it, so that its derivatives are the free
/// ones.
constexpr double kSlack = 1e-11;

}  // namespace

std::string ModelGroup::full_name(const std::string& name) const {
  return name == "emf" ? name : fmt::format("{}_{}", kind->name, name);
}

Tensor Blocks::operator()(const std::string& field) const {
  return std::ranges::contains(group_.parameters, field) ? values_(group_.full_name(field))
                                                         : as_in_file(field);
}

Tensor Blocks::as_in_file(const std::string& field) const {
  const auto& values = group_.values.at(field);
  return std::ranges::count(values, 0) == std::ssize(values) ? zero_ : to_tensor(values, {1, -1});
}

Tensor Blocks::has_code(const std::string& field, int code) const {
  return std::ranges::contains(group_.values.at(field), code)
             ? (as_in_file(field) == code).to(at::kDouble)
             : zero_;
}

Tensor Blocks::positive(const std::string& field) const {
  auto value = (*this)(field);
  refuse(value <= 0, upper_case(field) + " must be positive");
  return value;
}

void Blocks::refuse(const Tensor& is_wrong, std::string_view cause) const {
  if (survey_ == nullptr) return;
  for (size_t i = 0; const double wrong : to_vector(is_wrong)) {
    group_.places[i++].require(wrong == 0, "in this {} record, {}", upper_case(group_.kind->name),
                               cause);
  }
}

Tensor Blocks::state(const std::string& name, const Tensor& at_rest) {
  if (!is_at_rest_) return values_(group_.full_name(name));
  if (survey_ != nullptr && !rest_.contains(name)) survey_->states.push_back(name);
  return rest_[name] = at_rest;
}

Tensor Blocks::lag(const std::string& name, const Tensor& input, const Tensor& time) {
  if (is_zero(time)) return input;
  refuse(time < 0, "a time constant is negative");
  const auto output = state(name, input);
  set_rate(name, (input - output) * inverse_or_zero(time));
  return at::where(time > 0, output, input);
}

Tensor Blocks::lead_lag(const std::string& name, const Tensor& input, const Tensor& lead,
                        const Tensor& time) {
  if (is_zero(time)) return input;
  const auto lagged = lag(name, input, time);
  return lagged + (lead * inverse_or_zero(time)) * (input - lagged);
}

Tensor Blocks::washout(const std::string& name, const Tensor& input, const Tensor& gain,
                       const Tensor& time) {
  if (is_zero(gain) || is_zero(time)) return zero_;
  return (gain * inverse_or_zero(time)) * (input - lag(name, input, time));
}

Bounds Blocks::widened(const std::string& name, const Tensor& value, const Bounds& bounds) {
  const auto& [low, high] = bounds;
  if (is_at_rest_) {
    excess_[name] = {low.defined() ? (low - value + kSlack).relu() : Tensor(),
                     high.defined() ? (value - high + kSlack).relu() : Tensor()};
  }
  const auto& excess = excess_.at(name);
  for (const auto& side : {excess.low, excess.high}) {
    if (survey_ == nullptr || !side.defined()) continue;
    const auto sizes = to_vector(side);
    for (size_t i = 0; i < sizes.size(); ++i) {
      const auto text =
          fmt::format("{}[{}] by {:.3g}", group_.full_name(name), group_.labels[i], sizes[i]);
      if (sizes[i] > kReportedExcess && !std::ranges::contains(survey_->violations, text))
        survey_->violations.push_back(text);
    }
  }
  return {low.defined() ? low - excess.low : low, high.defined() ? high + excess.high : high};
}

Tensor Blocks::limit(const std::string& name, const Tensor& input, const Bounds& bounds) {
  const auto admitted = widened(name, input, bounds);
  return is_at_rest_ ? input : clamped(input, admitted);
}

void Blocks::stop_at(const std::string& name, const Tensor& rate, const Bounds& bounds,
                     const Tensor& pace) {
  const auto value = is_at_rest_ ? rest_of(name) : values_(group_.full_name(name));
  const auto [low, high] = widened(name, value, bounds);
  set_rate(name, clamped(rate, {low.defined() ? (low - value) * pace : low,
                                high.defined() ? (high - value) * pace : high}));
}

void Blocks::set_limited_rate(const std::string& name, const Tensor& rate, const Bounds& bounds) {
  stop_at(name, rate, bounds, at::full({1, 1}, 1 / kLimitTime, at::kDouble));
}

Tensor Blocks::limited_lag(const std::string& name, const Tensor& input, const Tensor& time,
                           const Bounds& bounds) {
  const auto output = lag(name, input, time);
  if (rest_.contains(name)) {
    const auto own_pace = inverse_or_zero(time);
    stop_at(name, rate_of(name), bounds,
            at::where(time > 0, own_pace.clamp_min(1 / kLimitTime), 0));
  }
  // A bound may move past the state, or the lag be bypassed.
  return limit(name, output, bounds);
}

std::string upper_case(std::string_view name) {
  std::string text(name);
  for (auto& letter : text)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

Tensor inverse_or_zero(const Tensor& value) {
  return at::where(value == 0, 0, 1 / at::where(value == 0, 1, value));
}

Tensor clamped(const Tensor& value, const Bounds& bounds) {
  const auto raised = bounds.low.defined() ? at::maximum(value, bounds.low) : value;
  return bounds.high.defined() ? at::minimum(raised, bounds.high) : raised;
}

Tensor quadratic_saturation(const Tensor& flux, const Tensor& e1, const Tensor& s1,
                            const Tensor& e2, const Tensor& s2) {
  // The root of the current is a straight line.
  const auto saturates = (e1 * s1 > 0) & (e2 * s2 > 0);
  const auto first = at::where(saturates, e1 * s1, 0).sqrt();
  const auto second = at::where(saturates, e2 * s2, 0).sqrt();
  const auto slope = (second - first) * inverse_or_zero(e2 - e1);
  return ((first - slope * e1) + slope * flux).relu().square();
}

}  // namespace odeon::grid
