#include "odeon/core/solve/junctions.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "odeon/core/solve/thresholds.h"

namespace odeon {
namespace {

using LinearForm = std::map<compile::Id, double>;
using Members = std::vector<int64_t>;

constexpr size_t kMostReordered = 500;

void subtract(LinearForm& from, double factor, const LinearForm& other) {
  for (const auto& [key, weight] : other) {
    const double before = from[key];
    from[key] -= factor * weight;
    if (std::abs(from[key]) <= 1e-9 * std::abs(before)) from.erase(key);
  }
}

/// Gaussian elimination, which gives each form that earlier ones add up to, together with those.
std::vector<Members> dependent_sets(const std::map<int64_t, LinearForm>& forms,
                                    const Members& among) {
  struct Row {
    LinearForm form;
    LinearForm made_of;
  };
  std::vector<Row> basis;
  std::vector<Members> sets;
  for (const auto member : among) {
    Row row{forms.at(member), {{member, 1}}};
    for (const auto& [form, made_of] : basis) {
      const auto [pivot, weight] = *form.begin();
      if (!row.form.contains(pivot)) continue;
      const double factor = row.form[pivot] / weight;
      subtract(row.form, factor, form);
      subtract(row.made_of, factor, made_of);
    }
    if (!row.form.empty()) {
      basis.push_back(std::move(row));
      continue;
    }
    auto& set = sets.emplace_back();
    for (const auto& [other, weight] : row.made_of) set.push_back(other);
  }
  return sets;
}

}  // namespace

std::vector<Junction> find_junctions(const compile::Graph& graph, const SwitchedField& field,
                                     const std::vector<bool>& can_slide) {
  std::map<int64_t, LinearForm> forms;
  std::map<compile::Id, Members> readers;
  Members all;
  for (int64_t i = 0; i < std::ssize(field.guards); ++i) {
    if (!can_slide[i]) continue;
    auto& form = forms[all.emplace_back(i)] = linear_form(graph, field.guards[i]);
    std::erase_if(form, [&](const auto& term) {
      return term.first < 0 || (graph.sources(term.first) & mask(compile::Source::Carry)) == 0;
    });
    for (const auto& [term, weight] : form) readers[term].push_back(i);
  }

  // Elimination finds only some of the sets. Putting the readers of each term first finds the rest
  // of those that pairwise comparisons make, at a cubic cost.
  const auto plain = dependent_sets(forms, all);
  std::set<Members> sets;
  if (plain.empty() || all.size() > kMostReordered) {
    sets.insert(plain.begin(), plain.end());
  } else {
    for (const auto& [term, first] : readers) {
      auto order = first;
      std::ranges::set_difference(all, first, std::back_inserter(order));
      std::ranges::move(dependent_sets(forms, order), std::inserter(sets, sets.end()));
    }
  }
  std::vector<Junction> junctions;
  for (const auto& members : sets) {
    std::set<compile::Id> terms;
    for (const auto member : members) {
      for (const auto& [term, weight] : forms[member]) terms.insert(term);
    }
    if (members.size() >= 3) junctions.push_back({members, terms.size() < members.size()});
  }
  return junctions;
}

}  // namespace odeon
