#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "odeon/core/formula/formula.h"
#include "odeon/core/options/setting.h"

namespace odeon {

/// One number for a scalar, several for a vector.
using Numbers = std::vector<double>;

struct Constant {
  Numbers value;
};

struct PerNode {
  std::vector<Numbers> values;
};

/// What is known of a value before the data: a normal distribution.
struct Prior {
  double mean;
  double sd;
};

struct Fit {
  Numbers start;
  std::optional<double> min;  ///< Bounds are approached, never reached.
  std::optional<double> max;
  bool per_node = false;
  bool per_episode = false;
  std::optional<Prior> prior;  ///< Of each element; with `pooled`, of the population's centre.
  /// The values of the nodes or episodes come from one population, whose centre and spread are
  /// estimated with them.
  bool pooled = false;
};

/// `values[i]` holds from `times[i]` on.
struct Steps {
  Numbers times;
  std::vector<Numbers> values;

  const Numbers& at(double time) const {
    return values[std::max<ptrdiff_t>(std::ranges::upper_bound(times, time) - times.begin() - 1,
                                      0)];
  }
};

enum class Interpolation : uint8_t { Linear, Hold, Cubic };
inline const std::vector<std::string> kInterpolationNames{"linear", "hold", "cubic"};

/// The time of an event that has not happened yet, where the latest is asked for.
constexpr double kNever = -1e300;

/// A column that triggers events has values only in their rows, and so has no gaps.
enum class ColumnUse : uint8_t {
  Measured,
  EventValues,  ///< The latest value, or 0 before the first.
  EventTimes,   ///< The time of that value, or kNever.
};

/// A measured input.
struct Column {
  std::string name;
  double scale = 1;
  Interpolation interpolate = Interpolation::Linear;
  ColumnUse use = ColumnUse::Measured;
};

/// The solver's inputs are straight between samples, so a cubic column is four of them:
/// `chord + since * until * bend`, where `since` and `until` are the times from the last sample and
/// to the next.
enum CubicInput : uint8_t { kChord, kSince, kUntil, kBend, kCubicInputs };

/// A function of one input or two, given at knots. Beyond them it keeps the nearest value.
struct LookupTable {
  static constexpr size_t kMostValues = 100'000;

  std::vector<std::string> inputs;
  std::vector<Numbers> at;  ///< The knots of each input, ascending.
  Numbers values;           ///< The last input varies fastest.
  std::optional<Fit> fit;   ///< In place of `values`. One start serves all knots.
  Interpolation interpolate = Interpolation::Linear;

  size_t size() const;
  /// The place of each value, such as `0.5` or `0.5;25`.
  std::vector<std::string> labels() const;
};

enum class Activation : uint8_t { Tanh, Sin, Sigmoid, Softplus, Silu, Gelu, Relu };

struct MlpOptions {
  std::vector<int64_t> hidden{16, 16};
  Activation activation = Activation::Tanh;
  bool skip = true;           ///< Adds a linear map of the inputs, which starts at zero.
  double output_gain = 0.01;  ///< Scales the last layer's start; small begins near the physics.
};

/// A learned term: `offset + scale * N(normalised inputs)`.
struct Network {
  std::vector<std::string> inputs;
  MlpOptions layers;
  /// Inputs that stop at the ends of their trained range. With `t`, a forecast keeps the latest
  /// behaviour.
  std::vector<std::string> clamp;
  int64_t embedding = 0;         ///< Fitted inputs of each node's own, to tell nodes apart.
  std::optional<int64_t> size;   ///< That of the state or parameter, or else 1.
  std::optional<double> offset;  ///< The module's default for the parameter, or else 0.
  std::optional<double> scale;   ///< Chosen so that the term can rival the rest of the physics.
  /// One network with one output, applied to each element of its vector inputs in turn.
  bool each = false;
  std::optional<double> min;  ///< Bounds on the term, which it approaches and never reaches.
  std::optional<double> max;
};

/// An axis of a sweep, or an input of a surrogate. Anywhere else it stands at `value`.
struct Range {
  double low;
  double high;
  std::optional<double> value;  ///< The module's default if that is in the range, else the middle.
  bool periodic = false;        ///< The physics repeats after `high - low`, as it does in an angle.
};

/// An initial state that is read from the observations.
struct FirstObserved {
  std::optional<int64_t> size;  ///< That of the state, or as many as the data have columns for.
};

/// Where a value comes from.
struct Binding {
  using Source = std::variant<Constant, PerNode, Fit, Steps, Column, Formula, Network, Range,
                              FirstObserved, LookupTable>;

  Binding(double value = 0) : source(Constant{{value}}) {}  // NOLINT(google-explicit-constructor)
  template <class Kind>
    requires std::is_constructible_v<Source, Kind>
  Binding(Kind kind, Place where = {})  // NOLINT(google-explicit-constructor)
      : source(std::move(kind)), place(std::move(where)) {}

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&source);
  }

  Source source;
  Place place;
  int64_t rows = 0;  ///< Of a matrix, whose rows are laid end to end; 0 for any other value.
};

using Bindings = std::vector<std::pair<std::string, Binding>>;

Binding read_binding(const Setting& setting);
Fit read_fit(const Setting& setting);
LookupTable read_lookup_table(const Setting& binding);
Formula read_formula(const Setting& setting);
void read_options(const Setting& setting, MlpOptions& options);

void validate(const Binding& binding);
void validate(const LookupTable& table, const Place& place);
void validate(const MlpOptions& options, const Place& place);

}  // namespace odeon
