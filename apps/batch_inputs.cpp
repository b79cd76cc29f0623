#include "odeon/apps/batch_inputs.h"

#include <algorithm>
#include <utility>

#include "odeon/core/episodes/cubic_input.h"

namespace odeon {
namespace {

std::shared_ptr<const System> system_of_rows(const System& system) {
  auto options = system.options();
  int64_t columns = 0;
  for (auto* bindings : {&options.states, &options.parameters, &options.residual}) {
    for (auto& [name, binding] : *bindings) {
      if (const auto* per_node = binding.as<PerNode>())
        binding.source = Constant{per_node->values[0]};
      auto* column = std::get_if<Column>(&binding.source);
      if (column != nullptr && column->use == ColumnUse::Measured)
        column->name = fmt::format("{} (input {})", name, ++columns);
    }
  }
  return std::make_shared<const System>(options);
}

/// A column that triggers events goes under its own name, and any other under its parameter's.
const std::string& request_key(const Definition& input) {
  const auto& column = *input.binding.as<Column>();
  return column.use == ColumnUse::Measured ? input.name : column.name;
}

void require_constant(const Tensor& value, std::string_view name) {
  require(!value.requires_grad() || !at::GradMode::is_enabled(),
          "there is no gradient along '{}'; detach it, or use an exported model", name);
}

/// One row of the samples that a request gives for a `column` binding.
Series requested_series(const BatchRequest& request, const Definition& input, int64_t row) {
  const auto& key = request_key(input);
  const auto& samples = request.inputs.at(key);
  require(request.inputs.contains("t"), "inputs['{}'] needs inputs['t'], the times of its values",
          key);
  const auto& times = request.inputs.at("t");
  require(times.dim() == 1 && samples.dim() == 2 && samples.size(1) == times.numel() &&
              (times.diff() >= 0).all().item<bool>(),
          "inputs['{}'] must be [batch, K], at the K ascending times of inputs['t']", key);
  require_constant(samples, key);
  require_constant(times, "t");
  const auto values = samples[samples.size(0) == 1 ? 0 : row].to(at::kDouble);
  const auto& column = *input.binding.as<Column>();
  const double scale = column.use == ColumnUse::Measured ? column.scale : 1;
  const auto is_there = ~values.isnan();
  Series series{to_vector(times.masked_select(is_there)),
                to_vector(values.masked_select(is_there) / scale)};
  if (input.is_cubic_column()) series.slopes = broken_spline_slopes(series);
  return series;
}

bool is_read_by_a_formula(const Definitions& definitions, const std::string& name) {
  return std::ranges::any_of(definitions.all, [&](const Definition& other) {
    return std::ranges::contains(other.needs, definitions.position(name));
  });
}

/// Undefined if the request leaves this value as it is.
Tensor requested_value(const BatchRequest& request, const Definition& value,
                       const Definitions& definitions) {
  if (request.inputs.contains(value.name)) return request.inputs.at(value.name);
  const bool follows_y0 = value.role == System::Role::Initial && request.y0.defined() &&
                          is_read_by_a_formula(definitions, value.name);
  return follows_y0 ? request.y0.narrow(1, definitions[value.subject].offset, value.size)
                    : Tensor();
}

}  // namespace

BatchInputs::BatchInputs(std::shared_ptr<const System> system,
                         std::shared_ptr<const Timeline> episodes)
    : system_(std::move(system)),
      of_rows_(system_of_rows(*system_)),
      episodes_(std::move(episodes)),
      fixed_(EpisodeInputs(system_, episodes_).fixed()) {
  for (int64_t n = 0; n < episodes_->size(); ++n)
    first_episode_.try_emplace(episodes_->episodes[n].node, n);
}

void BatchInputs::check_name(const std::string& name) const {
  std::vector<std::string> choices{"t"};
  for (const auto* input : system_->bound<Column>()) choices.push_back(request_key(*input));
  for (const auto& value : system_->definitions().all) {
    const bool is_number = value.home == System::Home::Fixed || value.home == System::Home::Fitted;
    if (is_number && value.role == System::Role::Value && value.name != "node" &&
        value.name != "nodes" &&
        !std::ranges::contains(system_->structural_parameters(), value.name))
      choices.push_back(value.name);
  }
  require(std::ranges::contains(choices, name),
          "the model has no input or parameter '{}' that can be set; {}", excerpt(name),
          suggest(name, choices));
}

void BatchInputs::check(const BatchRequest& request) const {
  const auto& [times, y0, inputs, node] = request;
  require(times.dim() == 1 && times.numel() > 0, "times must be [T]");
  require(times.isfinite().all().item<bool>() && (times.diff() >= 0).all().item<bool>(),
          "times must ascend");
  require_constant(times, "times");
  require(!y0.defined() || (y0.dim() == 2 && y0.size(0) > 0 && y0.size(1) == system_->states()),
          "y0 must be [batch, {}]", system_->states());
  require(!node.defined() || (node.numel() > 0 && at::isIntegralType(node.scalar_type(), false)),
          "node must hold whole numbers");
  for (const auto& [name, value] : inputs) check_name(name);
}

std::vector<int64_t> BatchInputs::nodes_of(const BatchRequest& request) const {
  const auto count = std::ssize(*episodes_->nodes);
  const auto nodes = request.node.defined() ? request.node.flatten() : at::arange(count);
  std::map<std::string, int64_t> batches{{"node", nodes.numel()}};
  if (request.y0.defined()) batches["y0"] = request.y0.size(0);
  for (const auto& [name, value] : request.inputs) {
    const auto& definitions = system_->definitions();
    const bool is_one_vector =
        value.dim() == 1 && definitions.contains(name) && definitions[name].size > 1;
    if (name != "t" && value.dim() > 0 && !is_one_vector) batches[name] = value.size(0);
  }
  const auto rows =
      std::ranges::max_element(batches, {}, &decltype(batches)::value_type::second)->second;
  require(request.node.defined() || count == 1 ||
              (request.y0.defined() ? request.y0.size(0) : rows) == count,
          "the model has {} nodes, so a batch of another size needs `node`", count);
  for (const auto& [name, batch] : batches)
    require(batch == 1 || batch == rows, "'{}' has {} rows, but the batch has {}", name, batch,
            rows);
  const auto all = nodes.to(at::kCPU, at::kLong).expand({rows}).contiguous();
  return {all.const_data_ptr<int64_t>(), all.const_data_ptr<int64_t>() + rows};
}

Timeline BatchInputs::rows_of(const BatchRequest& request) const {
  check(request);
  const auto times = to_vector(request.times);
  Timeline rows{.nodes = episodes_->nodes};
  for (const auto node : nodes_of(request)) {
    require(first_episode_.contains(node), "the run has no episode of node {}; it has {} node(s)",
            node, episodes_->nodes->size());
    auto episode = episodes_->episodes[first_episode_.at(node)];
    if (request.y0.defined()) episode.start = times.front();
    require(times.front() >= episode.start, "without y0, times cannot precede the start, {}",
            episode.start);
    episode.end = times.back();
    rows.add(episode, times);
  }
  return rows;
}

EpisodeInputs BatchInputs::varying(const BatchRequest& request, Timeline rows) const {
  const auto inputs = system_->bound<Column>();
  // Rows of one node may have different inputs, so each becomes a node.
  std::vector<Node> nodes;
  for (int64_t row = 0; row < rows.size(); ++row) {
    const auto& own = episodes_->nodes->at(std::exchange(rows.episodes[row].node, row));
    auto& columns = nodes.emplace_back(Node{own.name}).columns;
    for (const auto* input : inputs) {
      columns[of_rows_->definitions()[input->name].binding.as<Column>()->name] =
          request.inputs.contains(request_key(*input))
              ? requested_series(request, *input, row)
              : own.columns.at(input->binding.as<Column>()->name);
    }
  }
  rows.nodes = std::make_shared<const std::vector<Node>>(std::move(nodes));
  return {of_rows_, std::make_shared<const Timeline>(std::move(rows))};
}

Tensor BatchInputs::fixed(const BatchRequest& request, const Timeline& rows) const {
  std::vector<int64_t> episodes;
  for (const auto& episode : rows.episodes) episodes.push_back(first_episode_.at(episode.node));
  return overridden(request, System::Home::Fixed, fixed_.index_select(0, to_indices(episodes)));
}

Tensor BatchInputs::overridden(const BatchRequest& request, System::Home home, Tensor table) const {
  for (const auto& definition : system_->definitions().all) {
    if (definition.home != home) continue;
    const auto value = requested_value(request, definition, system_->definitions());
    if (!value.defined()) continue;
    if (home == System::Home::Fixed) require_constant(value, definition.name);
    const auto size = definition.size;
    require(value.numel() == size || value.numel() == table.size(0) * size,
            "inputs['{}'] needs {} value(s), or as many for each row", definition.name, size);
    table = at::cat({table.slice(1, 0, definition.offset),
                     value.to(table.options()).reshape({-1, size}).expand({table.size(0), size}),
                     table.slice(1, definition.offset + size)},
                    1);
  }
  return table;
}

}  // namespace odeon
