#include "odeon/trainers/explain.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "odeon/core/formula/functions.h"
#include "odeon/models/ude.h"
#include "odeon/trainers/data_loss.h"
#include "odeon/trainers/fit/reweighting.h"
#include "odeon/trainers/scaling.h"
#include "odeon/trainers/sparse_regression.h"
#include "odeon/trainers/training_loop.h"
#include "odeon/trainers/uncertainty.h"

namespace odeon {
namespace {

constexpr size_t kMostCandidates = 400;
constexpr int kMostRounds = 5;

/// One factor that may multiply a coefficient in one element of a learned term.
struct Candidate {
  const Definition* term;
  int64_t element;
  std::string factor;
  double cost;
};

/// How many formulas a term needs: with `each`, one serves every element.
int64_t formulas_of(const Definition& term) { return term.is_each() ? 1 : term.size; }

/// The column, or with `each` the whole vector, that a candidate helps to explain.
std::string explained_name(const Candidate& candidate) {
  return candidate.term->is_each() ? candidate.term->name
                                   : candidate.term->column_names()[candidate.element];
}

/// Adds the products of `inputs` from `first` on, times `product`, up to `degree` more factors.
void add_products(std::span<const std::string> inputs, const std::string& product, int64_t used,
                  int64_t degree, std::vector<std::pair<std::string, double>>& factors) {
  // Of two terms that fit alike, the plainer one wins.
  factors.emplace_back(product.empty() ? "1" : product, 1 + 0.2 * static_cast<double>(used));
  require(factors.size() <= kMostCandidates, "there are more than {} terms to try; lower --degree",
          kMostCandidates);
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int64_t power = 1; used + power <= degree; ++power) {
      const auto factor = power == 1 ? inputs[i] : fmt::format("{}^{}", inputs[i], power);
      add_products(inputs.subspan(i + 1), product.empty() ? factor : product + " * " + factor,
                   used + power, degree, factors);
    }
  }
}

std::vector<Candidate> list_candidates(const System& system, const ExplainOptions& options) {
  std::vector<Candidate> candidates;
  for (const auto* term : system.bound<Network>()) {
    term->binding.place.require(term->binding.as<Network>()->embedding == 0,
                                "a network with an embedding has no single formula");
    std::vector<std::string> inputs;
    for (const auto need : term->needs) {
      auto input = system.definitions().all[need];
      input.labels.clear();
      if (term->is_each()) input.size = 1;
      std::ranges::copy(input.column_names(), std::back_inserter(inputs));
    }
    std::vector<std::pair<std::string, double>> factors;
    add_products(inputs, "", 0, options.degree, factors);
    for (const auto& text : options.terms)
      factors.emplace_back("(" + Formula(text, {"--term"}).text() + ")", 1);
    for (int64_t element = 0; element < formulas_of(*term); ++element) {
      for (const auto& [factor, cost] : factors)
        candidates.push_back({term, element, factor, cost});
    }
  }
  return candidates;
}

class Explainer {
 public:
  Explainer(const Model& model, const Problem& problem, const ExplainOptions& options,
            Execution execution)
      : model_(model),
        problem_(problem),
        execution_(std::move(execution)),
        training_(problem.observations.with(Role::Train)),
        candidates_(list_candidates(*model.system(), options)),
        others_(model.to_archive()),
        fit_{std::vector<bool>(candidates_.size()),
             at::zeros({std::ssize(candidates_)}, at::kDouble)} {
    require(!candidates_.empty(), "the model has no learned term to explain");
    require(!training_.empty(), "explaining needs the observations that the model was trained on");
  }

  Explanation run() {
    training_.timeline = model_.with_fitted_starts(training_.timeline);
    factors_ = factors_by_noise(noise_left_by(model_), training_.variables);
    const auto solution = model_.predict(training_.timeline, execution_);
    require_success(*training_.timeline, solution.failures);
    states_ = solution.states;
    const auto factors = each_element(
        [&](const Candidate&, int64_t from, int64_t to) { return sample_factors(from, to); });
    const auto learned = each_element([&](const Candidate& first, int64_t, int64_t) {
      return evaluate_columns(model_, training_.timeline, states_, {explained_name(first)})
          .flatten();
    });
    size_t next = 0;
    each_element([&](const Candidate&, int64_t from, int64_t) {
      const auto element = next++;
      return regress(factors[element], learned[element], from);
    });
    auto best = refit();
    for (int round = 0; round < kMostRounds && choose_again(); ++round) best = refit();

    Explanation explanation{.network_rmse = rmse_of(model_), .formula_rmse = best.rmse};
    next = 0;
    each_element([&](const Candidate& first, int64_t from, int64_t to) {
      const auto& values = learned[next];
      const auto missed = at::mv(factors[next++], fit_.coefficients.slice(0, from, to)) - values;
      auto& term = explanation.terms.emplace_back(explained_name(first));
      term.r_squared = 1 - (missed.square().mean() / values.var(false)).item<double>();
      for (auto i = from; i < to; ++i) {
        if (fit_.kept[i])
          term.parts.push_back(
              {candidates_[i].factor, fit_.coefficients[i].item<double>(), best.errors[i]});
      }
      return Tensor();
    });
    return explanation;
  }

 private:
  struct Refit {
    double rmse;
    std::vector<double> errors;
  };

  /// Calls `visit(first candidate, from, to)` for each element of each learned term.
  std::vector<Tensor> each_element(
      const std::function<Tensor(const Candidate&, int64_t, int64_t)>& visit) const {
    std::vector<Tensor> results;
    for (int64_t from = 0, to = 0; from < std::ssize(candidates_); from = to) {
      const auto& first = candidates_[from];
      while (to < std::ssize(candidates_) && candidates_[to].term == first.term &&
             candidates_[to].element == first.element)
        ++to;
      results.push_back(visit(first, from, to));
    }
    return results;
  }

  /// The factors of some candidates along the trained model's trajectories, `[times, candidates]`.
  /// With `each`, a time has a row for every element.
  Tensor sample_factors(int64_t from, int64_t to) const {
    const auto& definitions = model_.system()->definitions();
    const auto& term = *candidates_[from].term;
    const auto elements = term.is_each() ? term.size : 1;
    std::vector<Tensor> columns;
    for (const auto& candidate : std::span(candidates_).subspan(from, to - from)) {
      const auto value = Formula(candidate.factor)([&](const std::string& name) {
        if (!definitions.contains(name))
          Place{"--term"}.fail("unknown name '{}'; {}", name,
                               suggest(name, definitions.variable_names()));
        return evaluate_columns(model_, training_.timeline, states_, {name});
      });
      require(value.isfinite().all().item<bool>() &&
                  (length_of(value) == 1 || length_of(value) == elements),
              "the term {} must be one finite number all along the data", candidate.factor);
      columns.push_back(value.expand({states_.size(0), elements}).reshape({-1, 1}));
    }
    return at::cat(columns, 1);
  }

  Tensor regress(const Tensor& factors, const Tensor& values, int64_t from) {
    std::vector<double> costs;
    for (int64_t i = 0; i < factors.size(1); ++i) costs.push_back(candidates_[from + i].cost);
    const auto found = fit_sparsely({factors.t().mm(factors), at::mv(factors.t(), values),
                                     values.dot(values).item<double>(), values.numel()},
                                    costs, 1e-2);
    for (auto i = from; const bool kept : found.kept) fit_.kept[i++] = kept;
    return fit_.coefficients.narrow(0, from, factors.size(1)).copy_(found.coefficients);
  }

  /// The model with formulas for networks. Every candidate is in them, times a switch that is data
  /// and not code, so one compiled kernel serves every choice of terms.
  std::shared_ptr<Ude> with_formulas(const std::vector<bool>& switched_on) const {
    auto options = model_.system()->options();
    std::map<std::string, std::vector<std::string>> sums;
    for (size_t i = 0; const auto& candidate : candidates_) {
      Numbers switches(formulas_of(*candidate.term));
      switches[candidate.element] = switched_on[i] ? 1 : 0;
      options.parameters.emplace_back(
          fmt::format("explain_c{}", i),
          Fit{{fit_.coefficients[static_cast<int64_t>(i)].item<double>()}});
      options.parameters.emplace_back(fmt::format("explain_on{}", i), Constant{switches});
      sums[candidate.term->name].push_back(
          fmt::format("explain_c{0} * (explain_on{0} * {1})", i, candidate.factor));
      ++i;
    }
    for (auto* bindings : {&options.parameters, &options.residual}) {
      for (auto& [name, binding] : *bindings) {
        if (binding.as<Network>() == nullptr) continue;
        binding = Formula(
            fmt::format("{}", fmt::join(sums.at(bindings == &options.residual
                                                    ? with_role(System::Role::AddedRate, name)
                                                    : name),
                                        " + ")));
      }
    }
    auto problem = problem_;
    problem.system = std::make_shared<const System>(options);
    auto model = std::make_shared<Ude>(problem);
    model->restore(others_, false);
    return model;
  }

  std::shared_ptr<DataLoss> loss_of(const Model& model) const {
    const auto solver = std::make_shared<Solver>(model.system(), model.networks(), problem_.solver,
                                                 execution_, training_.timeline);
    return std::make_shared<DataLoss>(DataLoss::Setup{&model, solver, execution_}, share());
  }

  DataShare share() const {
    return DataShare(training_, {observation_sigmas(training_)}).reweighted(factors_);
  }

  NoiseModel noise_left_by(const Model& model) const {
    const auto loss = loss_of(model);
    if (!std::isfinite(loss->value().item<double>())) throw NumericalError(loss->failure());
    return {share().compare(loss->predictions()), training_.variables};
  }

  double rmse_of(const Model& model) const {
    const auto loss = loss_of(model);
    return std::isfinite(loss->value().item<double>()) ? loss->rmse() : NAN;
  }

  /// For each of a formula model's variables, its candidate; -1 for the model's own fits.
  static std::vector<int64_t> candidates_of(const Model& model) {
    std::vector<int64_t> owners;
    for (const auto& fit : model.fits()) {
      const auto& name = fit->definition().name;
      owners.insert(owners.end(), fit->raw.numel(),
                    name.starts_with("explain_c") ? std::stoll(name.substr(9)) : -1);
    }
    return owners;
  }

  static Tensor joined(const Model& model, Tensor (FittedValue::*part)() const) {
    std::vector<Tensor> parts;
    for (const auto& fit : model.fits()) parts.push_back((*fit.*part)().flatten());
    return at::cat(parts);
  }

  Refit refit() {
    const auto model = with_formulas(fit_.kept);
    auto loss = loss_of(*model);
    run_training({.variables = model->trainable(),
                  .stages = {{[&] { return loss; }, make_levenberg_marquardt()}}});
    Objective objective(loss, model->trainable());
    const auto raw_errors = to_vector(
        uncertainty_of(objective.linearise(objective.point()), share(), noise_left_by(*model))
            .variances.sqrt());
    const auto values = to_vector(joined(*model, &FittedValue::value));
    const auto slopes = to_vector(joined(*model, &FittedValue::slope));
    Refit result{rmse_of(*model), std::vector<double>(candidates_.size())};
    for (size_t i = 0; const auto candidate : candidates_of(*model)) {
      if (candidate >= 0 && fit_.kept[candidate]) {
        fit_.coefficients[candidate] = values[i];
        result.errors[candidate] = slopes[i] * raw_errors[i];
      }
      ++i;
    }
    others_ = model->to_archive();
    std::erase_if(others_.tensors,
                  [](const auto& entry) { return entry.first.starts_with("fit:explain_c"); });
    return result;
  }

  /// Chooses among all candidates by the data's loss, linearised about the present formulas.
  bool choose_again() {
    const auto model = with_formulas(std::vector<bool>(candidates_.size(), true));
    Objective objective(loss_of(*model), model->trainable());
    const auto equations = objective.linearise(objective.point());
    const auto owners = candidates_of(*model);
    const auto slopes = joined(*model, &FittedValue::slope);
    // In units where a coefficient's zero is the origin; the other fits may move freely.
    const auto here =
        at::where(to_indices(owners) >= 0, joined(*model, &FittedValue::value) / slopes, 0);
    const auto target = at::mv(equations.matrix.shared, here) - equations.gradient;
    std::vector<double> costs;
    for (const auto owner : owners) costs.push_back(owner < 0 ? 0 : candidates_[owner].cost);
    const auto found =
        fit_sparsely({equations.matrix.shared, target,
                      equations.loss + here.dot(target - equations.gradient).item<double>(),
                      equations.residuals},
                     costs, 1e-10);
    auto next = SparseFit{fit_.kept, fit_.coefficients.clone()};
    for (int64_t i = 0; i < std::ssize(owners); ++i) {
      if (owners[i] < 0) continue;
      next.kept[owners[i]] = found.kept[i];
      next.coefficients[owners[i]] = found.coefficients[i] * slopes[i];
    }
    if (next.kept == fit_.kept) return false;
    std::swap(fit_, next);
    if (std::isfinite(rmse_of(*with_formulas(fit_.kept)))) return true;
    fit_ = next;
    return false;
  }

  const Model& model_;
  const Problem& problem_;
  Execution execution_;
  Observations training_;
  std::vector<Candidate> candidates_;
  Archive others_;  ///< The model's own fitted values, which are refitted along with the formulas.
  SparseFit fit_;
  Tensor states_;
  Tensor factors_;  ///< On the weights of the data, as training chose them.
};

}  // namespace

std::string ExplainedTerm::formula() const {
  std::string text;
  for (const auto& [factor, coefficient, error] : parts) {
    text += text.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
    text += fmt::format("{:.6g}{}", std::abs(coefficient), factor == "1" ? "" : " * " + factor);
  }
  return text.empty() ? "0" : text;
}

Explanation explain(const Model& model, const Problem& problem, const ExplainOptions& options,
                    const Execution& execution) {
  const at::NoGradGuard no_gradients;
  require(options.degree >= 0 && options.degree <= 20, "--degree must be from 0 to 20, got {}",
          options.degree);
  const ModelVisit on_cpu(model, at::kCPU);
  return Explainer(model, problem, options, execution).run();
}

}  // namespace odeon
