#include "odeon/core/system/binding.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace odeon {
namespace {

constexpr int64_t kWidestLayer = 4096;
constexpr size_t kMostLayers = 64;

Binding::Source read_steps(const Setting& setting) {
  Steps steps;
  for (const auto& item : setting["steps"].items()) {
    const auto pair = item.items();
    item.place().require(pair.size() == 2, "each of 'steps' must be [from time, value]");
    steps.times.push_back(pair[0].as<double>());
    steps.values.push_back(pair[1].as<Numbers>());
  }
  return steps;
}

Binding::Source read_column(const Setting& setting) {
  Column column{.name = setting["column"].as<std::string>()};
  setting["scale"].read(column.scale);
  setting["interpolate"].read(column.interpolate, kInterpolationNames);
  return column;
}

Binding::Source read_network(const Setting& setting) {
  const auto block = setting["network"];
  Network network{.inputs = block["inputs"].as<std::vector<std::string>>()};
  read_options(block, network.layers);
  if (block["clamp"].given()) block["clamp"].get(network.clamp);
  if (block["each"].given()) block["each"].get(network.each);
  block["embedding"].read(network.embedding);
  block["size"].read(network.size);
  block["offset"].read(network.offset);
  block["scale"].read(network.scale);
  block["min"].read(network.min);
  block["max"].read(network.max);
  return network;
}

Binding::Source read_range(const Setting& setting) {
  const auto ends = setting["range"].as<Numbers>();
  setting.place().require(ends.size() == 2, "a range must be [low, high]");
  Range range{ends[0], ends[1]};
  setting["value"].read(range.value);
  setting["periodic"].read(range.periodic);
  return range;
}

Binding::Source read_observed(const Setting& setting) {
  setting.place().require(setting["observed"].as<std::string>() == "first",
                          "'observed' can only be 'first'");
  FirstObserved observed;
  setting["size"].read(observed.size);
  return observed;
}

/// 0 unless the value is a list of lists of one length.
int64_t matrix_rows(const Setting& value) {
  if (!value.is_list()) return 0;
  const auto rows = value.items();
  const auto is_row = [&](const Setting& row) {
    return row.is_list() && row.items().size() == rows[0].items().size() &&
           std::ranges::none_of(row.items(), &Setting::is_list);
  };
  return std::ranges::all_of(rows, is_row) ? std::ssize(rows) : 0;
}

/// The rows that all the values of a binding have, or 0.
int64_t binding_rows(const Setting& setting) {
  if (!setting.is_map()) return matrix_rows(setting);
  if (setting["fit"].given()) return matrix_rows(setting["fit"]);
  std::set<int64_t> rows;
  if (setting["nodes"].given()) {
    for (const auto& value : setting["nodes"].items()) rows.insert(matrix_rows(value));
  }
  if (setting["steps"].given()) {
    for (const auto& step : setting["steps"].items()) rows.insert(matrix_rows(step.items()[1]));
  }
  return rows.size() == 1 ? *rows.begin() : 0;
}

void require_equal_sizes(const std::vector<Numbers>& values, const Place& place) {
  place.require(!values.empty(), "the list is empty");
  for (const auto& value : values) {
    place.require(!value.empty() && value.size() == values[0].size(),
                  "every value needs the same number of elements");
    place.require(std::ssize(value) <= kLongestVector, "a vector has at most {} elements, got {}",
                  kLongestVector, value.size());
    place.require(std::ranges::all_of(value, [](double x) { return std::isfinite(x); }),
                  "values must be finite");
  }
}

}  // namespace

Fit read_fit(const Setting& setting) {
  Fit fit{.start = setting["fit"].as<Numbers>()};
  setting["min"].read(fit.min);
  setting["max"].read(fit.max);
  setting["per_node"].read(fit.per_node);
  setting["per_episode"].read(fit.per_episode);
  if (const auto prior = setting["prior"]; prior.given())
    fit.prior = {prior["mean"].as<double>(), prior["sd"].as<double>()};
  if (setting["pooled"].given()) setting["pooled"].get(fit.pooled);
  return fit;
}

Formula read_formula(const Setting& setting) {
  return Formula((setting.is_map() ? setting["expr"] : setting).as<std::string>(), setting.place());
}

Binding read_binding(const Setting& setting) {
  const auto place = setting.place();
  if (!setting.is_map()) {
    if (!setting.is_list() && !constant_formula(setting.as<std::string>())) {
      place.fail("'{}' must be a number; for a formula, write {{expr: \"{}\"}}", setting.name(),
                 excerpt(setting.as<std::string>()));
    }
    Binding constant(Constant{setting.as<Numbers>()}, place);
    constant.rows = binding_rows(setting);
    return constant;
  }
  using Reader = Binding::Source (*)(const Setting&);
  const std::vector<std::pair<std::string, Reader>> kinds{
      {"nodes",
       [](const Setting& s) -> Binding::Source {
         return PerNode{s["nodes"].as<std::vector<Numbers>>()};
       }},
      {"fit", [](const Setting& s) -> Binding::Source { return read_fit(s); }},
      {"table", [](const Setting& s) -> Binding::Source { return read_lookup_table(s); }},
      {"steps", read_steps},
      {"column", read_column},
      {"expr", [](const Setting& s) -> Binding::Source { return read_formula(s); }},
      {"network", read_network},
      {"range", read_range},
      {"observed", read_observed}};
  std::optional<Binding> binding;
  for (const auto& [key, reader] : kinds) {
    if (!setting[key].given()) continue;
    place.require(!binding, "'{}' is bound in two ways; remove '{}' or the other", setting.name(),
                  key);
    binding.emplace(reader(setting), place);
  }
  if (binding) {
    binding->rows = binding_rows(setting);
    return *binding;
  }
  setting.reject_unknown();
  place.fail("'{}' needs one of nodes, fit, steps, column, expr, table, network, range or observed",
             setting.name());
}

void read_options(const Setting& setting, MlpOptions& options) {
  setting["hidden"].read(options.hidden);
  setting["activation"].read(options.activation,
                             {"tanh", "sin", "sigmoid", "softplus", "silu", "gelu", "relu"});
  setting["skip"].read(options.skip);
  setting["output_gain"].read(options.output_gain);
}

void validate(const MlpOptions& options, const Place& place) {
  place.require(options.hidden.size() <= kMostLayers, "a network has at most {} hidden layers",
                kMostLayers);
  for (const auto width : options.hidden) {
    place.require(width >= 1 && width <= kWidestLayer, "a hidden layer has 1 to {} units, got {}",
                  kWidestLayer, width);
  }
  place.require(options.output_gain >= 0, "output_gain cannot be negative, got {}",
                options.output_gain);
}

void validate(const Binding& binding) {
  const auto& place = binding.place;
  if (const auto* constant = binding.as<Constant>()) require_equal_sizes({constant->value}, place);
  if (const auto* per_node = binding.as<PerNode>()) require_equal_sizes(per_node->values, place);
  if (const auto* fit = binding.as<Fit>()) {
    require_equal_sizes({fit->start}, place);
    for (const double start : fit->start) {
      place.require(start > fit->min.value_or(-INFINITY) && start < fit->max.value_or(INFINITY),
                    "the start of a fit must lie strictly between its min and max, got {}", start);
    }
    place.require(!fit->prior || (std::isfinite(fit->prior->mean) && fit->prior->sd > 0),
                  "a prior needs a finite mean and a positive sd");
    place.require(!fit->pooled || fit->per_node || fit->per_episode,
                  "'pooled' needs 'per_node: true' or 'per_episode: true', whose values it pools");
  }
  if (const auto* steps = binding.as<Steps>()) {
    require_equal_sizes(steps->values, place);
    place.require(steps->times.size() == steps->values.size(),
                  "steps need one time for each value");
    for (size_t i = 1; i < steps->times.size(); ++i) {
      place.require(steps->times[i] > steps->times[i - 1],
                    "the times of steps must increase, but {} follows {}", steps->times[i],
                    steps->times[i - 1]);
    }
  }
  if (const auto* observed = binding.as<FirstObserved>())
    place.require(observed->size.value_or(1) >= 1 && observed->size.value_or(1) <= kLongestVector,
                  "size must be 1 to {}", kLongestVector);
  if (const auto* table = binding.as<LookupTable>()) validate(*table, place);
  if (const auto* range = binding.as<Range>())
    place.require(range->low < range->high, "a range must go from low to high");
  if (const auto* network = binding.as<Network>()) {
    validate(network->layers, place);
    place.require(!network->inputs.empty(), "a network needs at least one input");
    for (const auto& name : network->clamp)
      place.require(std::ranges::contains(network->inputs, name),
                    "'{}' is no input of the network, so it cannot be clamped", excerpt(name));
    place.require(network->embedding >= 0 && network->embedding <= kWidestLayer,
                  "embedding must be 0 to {}", kWidestLayer);
    place.require(network->size.value_or(1) >= 1 && network->size.value_or(1) <= kWidestLayer,
                  "size must be 1 to {}", kWidestLayer);
    place.require(!network->each || !network->size,
                  "a network with 'each' has the size of its inputs, so it takes no 'size'");
    place.require(network->scale.value_or(1) > 0, "a network's scale must be positive");
    const double low = network->min.value_or(-INFINITY);
    const double high = network->max.value_or(INFINITY);
    place.require(low < high, "a network's min must be below its max, got {} and {}", low, high);
    place.require(network->scale.value_or(0) <= high - low,
                  "a network's scale cannot exceed max - min, which is {}", high - low);
  }
}

}  // namespace odeon
