#include "odeon/models/model.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "odeon/core/episodes/readout.h"

namespace odeon {
namespace {

constexpr int64_t kMostWeights = 100'000'000;

/// What a child module is called, also in saved runs.
std::string child_name(std::string_view kind, std::string_view name) {
  return fmt::format("{}:{}", kind, name);
}

/// Copies the stored rows of a value per node or episode to the rows of the same names. Unless
/// `whole`, the fit keeps its own start and bounds, and takes only the values.
void restore_rows(const FittedValue& fit, const Archive& archive, const std::string& key,
                  bool whole) {
  const auto& place = archive.place;
  const auto& stored_names = archive.texts.at(key);
  std::map<std::string_view, int64_t> stored_rows;
  for (int64_t row = 0; const auto& name : stored_names) stored_rows[name] = row++;
  const bool was_shared = !whole && stored_rows.contains("");
  std::vector<int64_t> from;
  std::vector<int64_t> to;
  for (int64_t row = 0; const auto& name : fit.row_names()) {
    place.require(!whole || stored_rows.contains(name),
                  "'{}' was not fitted for node {}; fit it with `odeon train --from`",
                  fit.definition().name, name);
    if (was_shared || stored_rows.contains(name)) {
      from.push_back(was_shared ? 0 : stored_rows.at(name));
      to.push_back(row);
    }
    ++row;
  }
  auto rows = archive.at(key + ".raw").index_select(0, to_indices(from));
  if (!whole) rows = fit.raw_from(rows, archive.at(key + ".start"), archive.at(key + ".bounds"));
  fit.raw.index_copy_(0, to_indices(to), rows);
}

}  // namespace

Model::Model(const Problem& problem, int64_t seed) : system_(problem.system) {
  const auto generator = make_generator(seed, 0);
  for (const auto* term : system_->bound<Network>()) {
    const auto& network = *term->binding.as<Network>();
    const auto inputs = std::ssize(system_->input_columns(term->name));
    int64_t weights = 0;
    for (auto before = inputs; const auto width : network.layers.hidden)
      weights += width * std::exchange(before, width);
    term->binding.place.require(weights <= kMostWeights,
                                "a network has at most {} weights, and this has {}", kMostWeights,
                                weights);
    const auto mlp =
        std::make_shared<Mlp>(inputs, term->is_each() ? 1 : term->size, network.layers, generator);
    mlp->bound_outputs(network.min, network.max);
    mlp->scale_outputs(at::scalar_tensor(network.offset.value_or(0), at::kDouble),
                       at::scalar_tensor(network.scale.value_or(1), at::kDouble));
    if (!network.clamp.empty()) mlp->bound_inputs();
    terms_[term->name] = register_module(child_name("network", term->name), mlp);
  }
  for (const auto* fit : system_->bound<Fit>()) {
    fits_.push_back(register_module(child_name("fit", fit->name),
                                    std::make_shared<FittedValue>(*fit, *problem.outputs)));
  }
}

void Model::use_network(const std::string& term, const OwnLayers& layers) {
  const auto names = std::views::keys(terms_);
  require(terms_.contains(term), "'{}' is no learned term; {}", term,
          suggest(term, {names.begin(), names.end()}));
  terms_[term] =
      replace_module(child_name("network", term), std::make_shared<Mlp>(*terms_[term], layers));
}

Networks Model::networks() const {
  Networks networks{.call =
                        [terms = terms_](const Definition& term, const Tensor& inputs) {
                          return terms.at(term.name)->forward(inputs);
                        },
                    .keeps_equilibrium = true};
  for (const auto& child : children()) {
    if (child->as<FittedValue>() != nullptr) continue;
    for (const auto& weight : child->parameters())
      (weight.requires_grad() ? networks.weights : networks.buffers).push_back(weight);
    std::ranges::copy(child->buffers(), std::back_inserter(networks.buffers));
  }
  // NaN until training ends, and no kernel reads it.
  for (const auto& child : modules(false)) {
    if (const auto* mlp = child->as<Mlp>())
      std::erase_if(networks.buffers,
                    [&](const Tensor& x) { return x.is_same(mlp->trained_range); });
  }
  return networks;
}

at::Device Model::device() const {
  for (const auto& tensors : {parameters(), buffers()}) {
    if (!tensors.empty()) return tensors[0].device();
  }
  return at::kCPU;
}

FittedRows Model::fitted_rows(const Timeline& timeline) const {
  FittedRows rows{at::empty({timeline.size(), 0}, at::device(device()).dtype(at::kDouble))};
  for (const auto& fit : fits_)
    rows.of_fits.push_back(fit->rows_of(timeline).to(fit->raw.device()));
  return rows;
}

Tensor Model::fitted(const FittedRows& rows) const {
  if (fits_.empty()) return rows.no_columns;
  std::vector<Tensor> columns;
  for (size_t i = 0; i < fits_.size(); ++i) {
    // On a GPU, the gradient of a selection is summed in no fixed order, but that of a copy is.
    const auto value = fits_[i]->value();
    columns.push_back(value.size(0) == 1 ? value.expand({rows.no_columns.size(0), -1})
                                         : value.index_select(0, rows.of_fits[i]));
  }
  return at::cat(columns, 1);
}

FittedLinks Model::fitted_links(const FittedRows& rows) const {
  std::vector indices{rows.no_columns.to(at::kLong)};
  std::vector slopes{rows.no_columns};
  int64_t offset = weight_count(networks().weights);
  for (size_t i = 0; const auto& fit : fits_) {
    const auto& own = rows.of_fits[i++];
    const int64_t moves = fit->raw.requires_grad() ? 1 : 0;
    const auto elements = at::arange(fit->raw.numel(), own.options()).view_as(fit->raw);
    indices.push_back(moves * (offset + elements.index_select(0, own)));
    slopes.push_back(moves * fit->slope().index_select(0, own));
    offset += moves * fit->raw.numel();
  }
  return {at::cat(indices, 1), at::cat(slopes, 1)};
}

std::vector<Tensor> Model::trainable() const {
  auto tensors = networks().weights;
  for (const auto& fit : fits_) {
    if (fit->raw.requires_grad()) tensors.push_back(fit->raw);
  }
  return tensors;
}

int64_t Model::term_weights() const {
  int64_t count = 0;
  for (const auto& [name, term] : terms_) {
    for (const auto& weight : term->parameters())
      count += weight.requires_grad() ? weight.numel() : 0;
  }
  return count;
}

void Model::keep_fitted_starts(const Timeline& timeline, const Tensor& starts) {
  fitted_starts_ = {};
  if (!starts.defined()) return;
  const auto observed = at::full(starts.sizes(), NAN, at::kDouble);
  for (int64_t n = 0; n < timeline.size(); ++n) {
    fitted_starts_.texts["keys"].push_back(timeline.key(n));
    std::ranges::copy(timeline.episodes[n].observed_state, observed[n].data_ptr<double>());
  }
  fitted_starts_.tensors = {{"observed", observed}, {"fitted", starts.detach().cpu().clone()}};
}

std::shared_ptr<const Timeline> Model::with_fitted_starts(
    const std::shared_ptr<const Timeline>& timeline) const {
  if (fitted_starts_.tensors.empty()) return timeline;
  std::map<std::string, int64_t> rows;
  for (int64_t row = 0; const auto& key : fitted_starts_.texts.at("keys")) rows[key] = row++;
  const auto started = std::make_shared<Timeline>(*timeline);
  for (int64_t n = 0; n < started->size(); ++n) {
    const auto row = rows.find(started->key(n));
    if (row == rows.end()) continue;
    const auto observed = to_vector(fitted_starts_.at("observed")[row->second]);
    const auto fitted = to_vector(fitted_starts_.at("fitted")[row->second]);
    auto& state = started->episodes[n].observed_state;
    for (size_t i = 0; i < state.size() && state.size() == fitted.size(); ++i) {
      if (state[i] == observed[i] && !std::isnan(fitted[i])) state[i] = fitted[i];
    }
  }
  return started;
}

void Model::freeze(const std::string& name) {
  std::vector<std::string> choices{"networks", "parameters"};
  const auto consider = [&](const Module& part, const std::string& own_name,
                            std::string_view kind) {
    choices.push_back(system_->definitions()[own_name].subject);
    if (name != kind && name != choices.back()) return;
    for (const auto& tensor : part.parameters()) tensor.requires_grad_(false);
  };
  for (const auto& [own_name, term] : terms_) consider(*term, own_name, "networks");
  for (const auto& fit : fits_) {
    // Initial states and embeddings belong to the data, so new data need new ones.
    const auto role = fit->definition().role;
    const bool is_parameter = role == System::Role::Value || role == System::Role::TableValues;
    consider(*fit, fit->definition().name, is_parameter ? "parameters" : "");
  }
  require(std::ranges::contains(choices, name), "'{}' cannot be frozen; {}", name,
          suggest(name, choices));
}

Archive Model::to_archive() const {
  Archive archive;
  for (const auto& tensors : {named_parameters(), named_buffers()}) {
    for (const auto& entry : tensors)
      archive.tensors[entry.key()] = entry.value().detach().cpu().clone();
  }
  for (const auto& fit : fits_)
    archive.texts[child_name("fit", fit->definition().name)] = fit->row_names();
  archive.insert("starts", fitted_starts_);
  return archive;
}

void Model::restore(const Archive& archive, bool whole) {
  const at::NoGradGuard no_gradients;
  const ModelVisit on_cpu(*this, at::kCPU);
  fitted_starts_ = whole ? archive.part("starts") : Archive{};
  for (const auto& child : named_children()) {
    const auto* fit = child.value()->as<FittedValue>();
    for (const auto& tensors :
         {child.value()->named_parameters(), child.value()->named_buffers()}) {
      for (const auto& entry : tensors) {
        const auto name = child.key() + "." + entry.key();
        if (!whole && !archive.tensors.contains(name)) continue;
        const auto& stored = archive.at(name);
        const bool by_rows = fit != nullptr && entry.value().is_same(fit->raw);
        if (fit != nullptr && !by_rows && !whole) continue;
        archive.place.require(
            stored.sizes().slice(by_rows ? 1 : 0) == entry.value().sizes().slice(by_rows ? 1 : 0),
            "'{}' has another size than the configuration gives it", name);
        if (by_rows) {
          restore_rows(*fit, archive, child.key(), whole);
        } else {
          entry.value().copy_(stored);
        }
      }
    }
  }
}

ModelVisit::ModelVisit(const Model& model, at::Device device) {
  std::vector<Tensor> copies;
  for (const auto& tensors : {model.parameters(), model.buffers()}) {
    for (const auto& tensor : tensors) {
      if (tensor.device() == device) continue;
      copies.push_back(tensor.detach().to(device));
      moved_.emplace_back(tensor, tensor.data());
    }
  }
  // Only now, so that running out of memory leaves the model whole.
  for (size_t i = 0; i < copies.size(); ++i) moved_[i].first.set_data(copies[i]);
}

ModelVisit::~ModelVisit() {
  for (const auto& [tensor, home] : moved_) {
    try {
      home.copy_(tensor.detach());
    } catch (const c10::Error& error) {
      warn(fmt::format("the model's values were lost with its device: {}", message_of(error)));
    }
    tensor.set_data(home);
  }
}

Tensor evaluate_columns(const Model& model, const std::shared_ptr<const Timeline>& timeline,
                        const Tensor& states, const std::vector<std::string>& columns) {
  const Readout readout(model.system(), EpisodeInputs(model.system(), timeline), model.networks(),
                        columns, {Backend::Eager}, model.device());
  return readout(states.to(model.device()), model.fitted(*timeline)).to(states.device());
}

}  // namespace odeon
