#include "odeon/trainers/fit/start_search.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>

#include "odeon/trainers/scaling.h"

namespace odeon {
namespace {

constexpr int64_t kMostSearchedColumns = 32;
constexpr int64_t kSubjectsInWave = 16;
/// These stand for all episodes of a subject.
constexpr int64_t kEpisodesOfSubject = 8;
/// States at samples that a batch may hold. Past it, only the best candidates go on.
constexpr int64_t kBatchValues = 200'000;
constexpr int64_t kFewestCandidates = 4;
/// A lower loss by less than this share is the same minimum again.
constexpr double kSameMinimum = 3e-3;
/// A minimum whose chi-squared is higher by less than this is not ruled out at 99 %.
constexpr double kRivalDeviance = 6.6;

/// The rows by their loss, up to `most` for each subject, without those that failed.
std::vector<int64_t> best_rows(const Candidates& candidates, int64_t most) {
  const auto losses = to_vector(candidates.losses);
  std::vector<int64_t> rows(losses.size());
  std::ranges::iota(rows, 0);
  std::ranges::stable_sort(rows, {}, [&](int64_t row) { return losses[row]; });
  std::map<int64_t, int64_t> taken;
  std::vector<int64_t> best;
  for (const auto row : rows) {
    if (std::isfinite(losses[row]) && taken[candidates.subjects[row]]++ < most) best.push_back(row);
  }
  return best;
}

Candidates joined(Candidates first, const Candidates& second) {
  first.points = at::cat({first.points, second.points});
  first.losses = at::cat({first.losses, second.losses});
  std::ranges::copy(second.subjects, std::back_inserter(first.subjects));
  return first;
}

int64_t row_in(const FittedValue& fit, const Episode& episode) {
  const auto& options = *fit.definition().binding.as<Fit>();
  return options.per_episode ? episode.id : (options.per_node ? episode.node : 0);
}

}  // namespace

bool StartSearch::suits(const DataFit& fit) {
  return fit.options.starts > 1 && fit.solver().suits_search() && fit.execution().is_fused() &&
         fit.model.networks().weights.empty() &&
         fit.model.system()->columns(System::Home::Fitted) <= kMostSearchedColumns;
}

StartSearch::StartSearch(DataFit& fit, Observations observations, bool follows_data)
    : fit_(fit),
      observations_(std::move(observations)),
      space_(fit.model),
      follows_data_(follows_data) {
  for (const auto& value : fit.model.fits()) {
    const auto& options = *value->definition().binding.as<Fit>();
    has_episode_values_ = has_episode_values_ || options.per_episode;
    has_node_values_ = has_node_values_ || options.per_node;
  }
  std::map<int64_t, std::vector<int64_t>> episodes;
  for (int64_t n = 0; const auto& episode : observations_.timeline->episodes) {
    first_episodes_.try_emplace(subject_of(episode), episode);
    episodes[subject_of(episode)].push_back(n++);
  }
  std::vector<Observations::Piece> pieces;
  for (const auto& [subject, own] : episodes) {
    for (const auto i : spread_out(std::ssize(own), kEpisodesOfSubject))
      pieces.push_back(observations_.piece(own[i]));
  }
  observations_ = observations_.gather(pieces);
}

int64_t StartSearch::subject_of(const Episode& episode) const {
  if (has_episode_values_) return episode.id;
  return has_node_values_ ? episode.node : 0;
}

Candidates StartSearch::present(const BatchDescent& descent) const {
  Candidates candidates;
  for (const auto& [subject, episode] : first_episodes_) candidates.subjects.push_back(subject);
  std::vector<Tensor> columns;
  for (const auto& fit : fit_.model.fits()) {
    std::vector<int64_t> rows;
    for (const auto& [subject, episode] : first_episodes_) rows.push_back(row_in(*fit, episode));
    columns.push_back(fit->raw.detach().index_select(0, to_indices(rows)));
  }
  candidates.points = space_.from_raw(at::cat(columns, 1));
  descent.evaluate(observations_, candidates);
  return candidates;
}

void StartSearch::move_to(const Candidates& candidates) const {
  const auto raw = space_.to_raw(candidates.points).to(fit_.model.device());
  for (int64_t first = 0; const auto& fit : fit_.model.fits()) {
    const auto own = raw.narrow(1, first, fit->raw.size(1));
    first += fit->raw.size(1);
    if (!fit->raw.requires_grad()) continue;
    std::map<int64_t, std::vector<int64_t>> by_row;
    for (int64_t i = 0; const auto subject : candidates.subjects)
      by_row[row_in(*fit, first_episodes_.at(subject))].push_back(i++);
    for (const auto& [row, members] : by_row) {
      const auto chosen = own.index_select(0, to_indices(members).to(own.device()));
      fit->raw.detach()[row].copy_(std::get<0>(chosen.median(0)));
    }
  }
}

/// Oscillators need a horizon that grows, and for other records it can mislead, so each kind gets
/// mostly its own way and sometimes the other.
std::vector<WarmUp> StartSearch::warm_ups(const Observations& observations, int64_t wave) const {
  const auto& system = *fit_.model.system();
  const auto shape = shape_of(observations, system);
  const bool is_direct = shape.oscillates ? wave % 4 == 3 : wave % 2 == 0;
  if (is_direct || fit_.options.segment == 0) return {};
  const auto swing = shape.samples / std::max<int64_t>(shape.swings, 4);
  // No first horizon suits all problems, so the waves take turns.
  constexpr std::array kSwingsAtFirst{0.5, 1.5, 0.25, 1.0, 1.0, 0.5, 2.0};
  const double swings = kSwingsAtFirst.at(wave % kSwingsAtFirst.size());
  auto horizon = std::max<int64_t>(std::llround(swings * static_cast<double>(swing)),
                                   4 + space_.size() / observations.values.size(1));
  std::vector<WarmUp> path;
  if (shape.is_fully_observed && wave % 2 == (shape.oscillates ? 0 : 1)) {
    path.push_back(
        {"segments", cut_into_segments(observations, system, std::max<int64_t>(swing / 2, 2))});
    horizon = std::max(horizon, 3 * swing);
  }
  for (; horizon < shape.samples; horizon += 2 * horizon / 3)
    path.push_back({"horizon", first_observations(observations, horizon)});
  return path;
}

int64_t StartSearch::most_steps() const {
  const at::NoGradGuard no_gradients;
  const auto& timeline = observations_.timeline;
  const auto solver = fit_.solver().on(timeline);
  const auto times = timeline->times_of(0);
  const auto forced = shape_of(observations_, *fit_.model.system()).samples +
                      std::ssize(solver->episode_inputs().knots(0, times.front(), times.back()));
  const auto generous = 3000 + 20 * forced;
  if (!follows_data_) return generous;
  // Whatever else follows the data takes about as many steps.
  const auto present_solution = solver->trial(fit_.model.fitted(*timeline), {}, {});
  const auto like_present = 500 + 4 * present_solution.steps;
  return present_solution.method->is_stiff() ? std::max(generous, like_present) : like_present;
}

StartSearch::Found StartSearch::run_wave(int64_t wave, int64_t most_starts) {
  // Mean squares, relative to the spread of the data.
  constexpr double kFollows = 0.1;
  constexpr double kLost = 0.5;
  const ModelVisit on_cpu(fit_.model, at::kCPU);
  const auto& system = *fit_.model.system();
  const BatchDescent descent(fit_.model, space_, fit_.solver(),
                             [this](const Episode& own) { return subject_of(own); },
                             {observation_sigmas(observations_), most_steps(), fit_.execution()});

  auto present_values = present(descent);
  const auto order =
      present_values.losses.argsort(int64_t{0}, true).slice(0, 0, kSubjectsInWave).contiguous();
  present_values = present_values.select(
      {order.const_data_ptr<int64_t>(), order.const_data_ptr<int64_t>() + order.numel()});
  const auto subjects = present_values.size();
  const auto whole = observations_.select([&](int64_t n, int64_t /*sample*/) {
    return std::ranges::contains(present_values.subjects,
                                 subject_of(observations_.timeline->episodes[n]));
  });

  // The first waves stay within ten times the starts, and the later ones within a hundred.
  const double reach = std::numbers::ln10 * (wave < 2 ? 1 : (wave % 3 == 2 ? 1.3 : 2));
  Found found{.starts = std::min<int64_t>(wave < 2 || subjects > 1 ? 16 : 48, most_starts)};
  const auto generator = make_generator(fit_.options.seed, 100 + wave);
  auto candidates = present_values;
  for (int64_t i = 0; i < subjects; ++i) {
    const auto drawn = space_.draw(found.starts, reach, wave >= 4, generator);
    candidates = joined(candidates, {at::where(space_.is_free(), drawn, present_values.points[i]),
                                     std::vector(found.starts, present_values.subjects[i]),
                                     at::zeros({found.starts}, at::kDouble)});
  }

  auto path = warm_ups(whole, wave);
  path.push_back({"whole", whole});
  descent.evaluate(path[0].observations, candidates);
  double followed = kFollows;
  for (const auto& stage : path) {
    const auto values = stage.observations.values.size(0) * system.states();
    candidates = candidates.select(
        best_rows(candidates, std::max(kBatchValues / values, kFewestCandidates)));
    if (candidates.size() == 0) break;
    descent.descend(stage.observations, &stage != &path.back(), candidates);
    const auto least = candidates.losses.min().item<double>();
    fit_.rounds.report(
        "search from other starts",
        static_cast<double>(&stage - path.data() + 1) / static_cast<double>(path.size()), least);
    if (least > kLost) candidates = candidates.select(best_rows(candidates, 2));
    if (least <= followed) {
      found.furthest = candidates.select(best_rows(candidates, 1));
      followed = std::clamp(4 * least, 1e-4, kFollows);
    }
  }
  // On some of the episodes, the present minimum lies a little apart from where it does on all.
  auto nearby = Candidates{present_values.points.clone(), present_values.subjects};
  descent.descend(whole, false, nearby);
  const auto all = joined(nearby, candidates);
  found.best = all.select(best_rows(all, 1));
  if (found.best.size() == 0) return found;
  const auto best_losses = to_vector(found.best.losses);
  const auto to_beat =
      to_vector(at::maximum((1 - kSameMinimum) * nearby.losses, 0.5 * present_values.losses));
  for (int64_t i = 0; i < found.best.size(); ++i) {
    const auto own = std::ranges::find(nearby.subjects, found.best.subjects[i]);
    found.improves = found.improves || best_losses[i] < to_beat[own - nearby.subjects.begin()];
  }
  const auto excess = all.losses / best_losses[0] - 1;
  found.agreeing = (excess < 0.01).sum().item<int64_t>();
  if (!has_one_subject()) return found;
  const auto count = (~whole.values.isnan()).sum().item<double>();
  for (const auto& values :
       space_.values(all.points).index({count * excess < kRivalDeviance}).unbind())
    found.rivals.push_back(to_vector(values));
  return found;
}

}  // namespace odeon
