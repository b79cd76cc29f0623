#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "odeon/core/error.h"
#include "odeon/physics/grid/plants/model_kind.h"

namespace odeon::grid {

/// A state approaches a non-windup limit with this time constant, in seconds. An abrupt stop would
/// be an event, of which a large grid has thousands in every swing.
constexpr double kLimitTime = 0.004;

/// Gives a state or a parameter by its full name, `[batch, size]`.
using NamedValues = std::function<Tensor(const std::string&)>;

/// The machines that have one kind of model.
struct ModelGroup {
  const ModelKind* kind = nullptr;
  std::vector<int64_t> machines;
  std::vector<std::string> labels;
  std::vector<Place> places;
  std::map<std::string, std::vector<double>> values;  ///< By field, as in the file.

  /// The fields that are parameters of the module. The others keep their values.
  std::vector<std::string> parameters;
  std::vector<std::string> states;

  /// As the module knows a field or a state: `exdc2_ka`.
  std::string full_name(const std::string& name) const;
};

/// An unset side is open.
struct Bounds {
  Tensor low, high;
};

/// The blocks of a block diagram, for all machines of a group.
///
/// A model's function runs twice: at rest, where each block notes the state that holds its input,
/// and then at the present states. So the start at rest follows every parameter. A time constant of
/// zero bypasses its block, and a limit is widened to admit the value at rest.
class Blocks {
 public:
  /// What a run at rest on plain numbers finds out about a group.
  struct Survey {
    std::vector<std::string> states;
    std::vector<std::string> violations;  ///< Limits that the value at rest is beyond.
  };

  /// Starts at rest. With a `survey`, values are checked.
  Blocks(const ModelGroup& group, NamedValues values, Survey* survey = nullptr)
      : group_(group), values_(std::move(values)), survey_(survey) {}
  void leave_rest() { is_at_rest_ = false; }

  Tensor operator()(const std::string& field) const;
  Tensor as_in_file(const std::string& field) const;
  /// The same field; throws InputError, with the record's place, unless it is above zero.
  Tensor positive(const std::string& field) const;
  void refuse(const Tensor& is_wrong, std::string_view cause) const;
  /// Whether this is a field that is zero for every machine, and is no parameter.
  bool is_zero(const Tensor& field) const { return field.is_same(zero_); }
  /// 1 for the machines at which a field has this value, and 0 for the others.
  Tensor has_code(const std::string& field, int code) const;

  Tensor state(const std::string& name, const Tensor& at_rest);
  void set_rate(const std::string& name, const Tensor& rate) { rates_[name] = rate; }
  const Tensor& rest_of(const std::string& name) const { return rest_.at(name); }
  const Tensor& rate_of(const std::string& name) const { return rates_.at(name); }

  // A block may be called again under its name; the last input drives its state.
  /// 1 / (1 + s time)
  Tensor lag(const std::string& name, const Tensor& input, const Tensor& time);
  /// (1 + s lead) / (1 + s time)
  Tensor lead_lag(const std::string& name, const Tensor& input, const Tensor& lead,
                  const Tensor& time);
  /// s gain / (1 + s time), and zero where the time is.
  Tensor washout(const std::string& name, const Tensor& input, const Tensor& gain,
                 const Tensor& time);
  /// A limit on a signal, behind which states wind up.
  Tensor limit(const std::string& name, const Tensor& input, const Bounds& bounds);
  /// A lag with a non-windup limit.
  Tensor limited_lag(const std::string& name, const Tensor& input, const Tensor& time,
                     const Bounds& bounds);
  /// Sets the rate of a state that has a non-windup limit.
  void set_limited_rate(const std::string& name, const Tensor& rate, const Bounds& bounds);

 private:
  Bounds widened(const std::string& name, const Tensor& value, const Bounds& bounds);
  void stop_at(const std::string& name, const Tensor& rate, const Bounds& bounds,
               const Tensor& pace);

  const ModelGroup& group_;
  NamedValues values_;
  Survey* survey_;
  bool is_at_rest_ = true;
  Tensor zero_ = at::zeros({1, 1}, at::kDouble);
  std::map<std::string, Tensor> rest_, rates_;
  std::map<std::string, Bounds> excess_;  ///< How far each value at rest is beyond its limits.
};

/// As PSS/E writes the names of models and fields.
std::string upper_case(std::string_view name);

/// 1 / value, and 0 where the value is.
Tensor inverse_or_zero(const Tensor& value);
Tensor clamped(const Tensor& value, const Bounds& bounds);

/// The current that saturation adds at `flux`: B (flux - A)^2, through two points at which it is
/// the share `s` of the flux `e`. There is none if either share is zero.
Tensor quadratic_saturation(const Tensor& flux, const Tensor& e1, const Tensor& s1,
                            const Tensor& e2, const Tensor& s2);

}  // namespace odeon::grid
