#include "odeon/apps/report/report.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "odeon/apps/console.h"
#include "odeon/apps/report/findings.h"
#include "odeon/apps/report/space_time.h"
#include "odeon/apps/report/table_figures.h"
#include "odeon/core/data/column_groups.h"
#include "odeon/core/episodes/readout.h"
#include "odeon/trainers/scaling.h"

namespace odeon {
namespace {

using Style = Curve::Style;

constexpr int64_t kShownNodes = 4;
constexpr size_t kShownEpisodes = 7;
constexpr size_t kShownColumns = 6;

/// For some nodes, the positions of a few episodes each: held-out ones, where there are such.
std::map<int64_t, std::vector<int64_t>> choose_episodes(const Problem& problem) {
  const auto& observations = problem.observations;
  std::map<int64_t, std::vector<int64_t>> shown;
  for (const auto node : spread_out(problem.nodes(), kShownNodes)) {
    std::vector<int64_t> all;
    std::vector<int64_t> held_out;
    for (int64_t n = 0; n < problem.outputs->size(); ++n) {
      if (problem.outputs->episodes[n].node != node) continue;
      all.push_back(n);
      if (!observations.timeline->times_of(n).empty() &&
          observations.roles[observations.timeline->first_sample[n]] == Role::Test)
        held_out.push_back(n);
    }
    if (all.size() > kShownEpisodes && !held_out.empty()) all = held_out;
    if (all.size() > kShownEpisodes) all.erase(all.begin() + kShownEpisodes, all.end());
    if (!all.empty()) shown[node] = all;
  }
  return shown;
}

void turn_times_into_dates(const Clock& clock, std::vector<Figure>& figures) {
  const auto convert = [&](std::vector<double>& times) {
    for (auto& time : times) {
      if (std::isnan(time)) continue;
      time = std::chrono::duration<double, std::milli>(clock.stamp(time).local.time_since_epoch())
                 .count();
    }
  };
  for (auto& figure : figures | std::views::filter(&Figure::has_dates)) {
    for (auto& curve : figure.curves) convert(curve.x);
    convert(figure.field.x);
    convert(figure.marks);
  }
}

class Reporter {
 public:
  Reporter(const RunSummary& run, const ReportOptions& options)
      : run_(run),
        options_(options),
        problem_(run.problem),
        system_(*problem_.system),
        assessment_(run.assessment),
        outputs_(*problem_.outputs),
        groups_(group_columns(assessment_.columns)),
        observed_groups_(group_columns(problem_.observations.names())),
        shown_(choose_episodes(problem_)),
        stop_times_(assessment_.stop_times(outputs_.size())),
        page_{run.title, summary_rows(run)} {
    // Only the first few are drawn, and those that were observed matter most.
    const auto observed = problem_.observations.names();
    std::ranges::stable_partition(groups_, [&](const ColumnGroup& group) {
      return std::ranges::contains(observed, assessment_.columns[group.columns[0]]);
    });
  }

  std::string html() {
    const at::NoGradGuard no_gradients;
    std::ranges::move(score_rows(run_.node_scores), std::back_inserter(page_.rows));
    describe_selection();
    for (const auto& group : groups_ | std::views::take(kShownColumns))
      group.is_long() ? draw_vector(group) : draw_column(group.columns[0]);
    draw_errors();
    draw_loss();
    draw_inputs();
    draw_learned_terms();
    std::ranges::move(learned_curves(*run_.models[0]), std::back_inserter(page_.figures));
    std::ranges::move(fitted_vectors(run_), std::back_inserter(page_.figures));
    std::ranges::move(learned_surfaces(*run_.models[0]), std::back_inserter(page_.figures));
    std::ranges::move(table_figures(run_), std::back_inserter(page_.figures));
    draw_spread();
    if (problem_.clock) turn_times_into_dates(*problem_.clock, page_.figures);
    page_.tables = finding_tables(run_);
    page_.warnings = run_.warnings();
    if (const auto failures = run_.failures(); !failures.empty())
      page_.warnings.push_back(failures);
    return page_.html();
  }

 private:
  using Span = std::pair<double, double>;
  static constexpr Span kAlways{-INFINITY, INFINITY};

  void describe_selection() {
    for (const auto& note : problem_.notes) page_.rows.emplace_back("data", note);
    size_t episodes = 0;
    for (const auto& [node, own] : shown_) episodes += own.size();
    if (std::cmp_less(episodes, outputs_.size()) || groups_.size() > kShownColumns) {
      size_t columns = 0;
      for (const auto& group : groups_ | std::views::take(kShownColumns))
        columns += group.columns.size();
      page_.rows.emplace_back(
          "drawn",
          fmt::format("{} of {} episodes and {} of {} columns; prediction.csv has them all",
                      episodes, outputs_.size(), columns, assessment_.columns.size()));
    }
  }

  std::string label_of(const std::string& column) const {
    for (const auto* quantities :
         {&system_.info().states, &system_.info().parameters, &system_.info().outputs}) {
      const auto found = std::ranges::find(*quantities, vector_name(column), &Quantity::name);
      if (found != quantities->end() && !found->unit.empty())
        return fmt::format("{} ({})", column, found->unit);
    }
    return column;
  }

  Figure& over_time(std::string title, const std::string& column, Span span = kAlways) {
    span_ = span;
    auto& figure = page_.figures.emplace_back(std::move(title), problem_.clock ? "date" : "t",
                                              label_of(column));
    figure.has_dates = problem_.clock.has_value();
    if (problem_.training_end && span.second > *problem_.training_end)
      figure.marks = {*problem_.training_end};
    return figure;
  }

  /// Adds to the latest figure one curve for each node, from a value for each time of `timeline`.
  void add_curves(const std::string& name, Style style, const Timeline& timeline,
                  const Tensor& values, const Tensor& return_path = {}) {
    const auto forward = values.accessor<double, 1>();
    for (int64_t colour = 0; const auto& [node, episodes] : shown_) {
      const auto owner = problem_.nodes() > 1 ? "node " + outputs_.nodes->at(node).name : "";
      auto& curves = page_.figures.back().curves;
      Curve curve{owner.empty() || name.empty() ? owner + name : fmt::format("{}, {}", owner, name),
                  style, shown_.size() > 1 ? colour++ : std::ssize(curves)};
      for (const auto episode : episodes) {
        // The model ends at an event that stops it, and the observations do not.
        const bool may_stop = style == Style::Line || style == Style::Band;
        const double end = may_stop ? std::min(span_.second, stop_times_[episode]) : span_.second;
        std::vector<int64_t> samples;
        for (auto i = timeline.first_sample[episode]; i < timeline.first_sample[episode + 1]; ++i) {
          if (timeline.times[i] >= span_.first && timeline.times[i] <= end) samples.push_back(i);
        }
        const auto add_point = [&](double x, double y) {
          curve.x.push_back(x);
          curve.y.push_back(y);
        };
        for (const auto i : samples) add_point(timeline.times[i], forward[i]);
        if (return_path.defined()) {
          for (const auto i : samples | std::views::reverse)
            add_point(timeline.times[i], return_path.accessor<double, 1>()[i]);
        }
        add_point(NAN, NAN);
      }
      curves.push_back(std::move(curve));
    }
  }

  Span training_span() const { return {-INFINITY, problem_.training_end.value_or(INFINITY)}; }

  bool is_drawn(const Outlier& outlier) const {
    const auto holds_it = [&](int64_t n) {
      const auto& episode = outputs_.episodes[n];
      return outputs_.nodes->at(episode.node).name == outlier.node &&
             outlier.time >= episode.start && outlier.time <= std::min(episode.end, span_.second);
    };
    return std::ranges::any_of(shown_ | std::views::values | std::views::join, holds_it);
  }

  void mark_outliers(const std::string& column) {
    const auto* verdict = run_.verdict();
    if (verdict == nullptr) return;
    Curve crosses{"outliers", Style::Crosses};
    for (const auto& outlier : verdict->outliers) {
      if (outlier.variable != column || !is_drawn(outlier)) continue;
      crosses.x.push_back(outlier.time);
      crosses.y.push_back(outlier.observed);
    }
    if (!crosses.x.empty()) page_.figures.back().curves.push_back(std::move(crosses));
  }

  void draw_column(int64_t i) {
    const auto& column = assessment_.columns[i];
    const auto& observations = problem_.observations;
    const auto names = observations.names();
    const auto observed = std::ranges::find(names, column) - names.begin();
    const auto draw = [&](const std::string& title, Span span) {
      over_time(title, column, span);
      add_curves("model", Style::Line, outputs_, assessment_.values.select(1, i));
      if (assessment_.low.defined() && !assessment_.low.select(1, i).isnan().all().item<bool>())
        add_curves("95 % band", Style::Band, outputs_, assessment_.low.select(1, i),
                   assessment_.high.select(1, i));
      if (assessment_.reference.defined())
        add_curves(assessment_.reference_name, Style::Reference, outputs_,
                   assessment_.reference.select(1, i));
      if (observed == std::ssize(names)) return;
      const auto values = observations.values.select(1, observed);
      if (!problem_.true_system || !values.equal(assessment_.reference.select(1, i)))
        add_curves("observed", Style::Points, *observations.timeline, values);
      mark_outliers(column);
    };
    if (problem_.true_system && problem_.nodes() > 1) {
      over_time("True " + column, column, training_span());
      add_curves("", Style::Line, outputs_, assessment_.reference.select(1, i));
    }
    draw(run_.trainings.empty() ? column : "Fit of " + column, training_span());
    if (problem_.training_end) draw("Forecast of " + column, kAlways);
  }

  /// Adds a picture of the first shown episode, from `[times of timeline, elements]`.
  Field& add_picture(const std::string& title, const std::string& vector, const Timeline& timeline,
                     const Tensor& values, std::vector<int64_t> elements = {}) {
    const auto episode = shown_.begin()->second[0];
    auto times = timeline.times_of(episode);
    times = {times.begin(), std::ranges::upper_bound(times, stop_times_[episode])};
    if (elements.empty()) {
      elements.resize(values.size(1));
      std::ranges::iota(elements, 0);
    }
    auto& figure = over_time(
        outputs_.size() > 1 ? fmt::format("{}, in {}", title, outputs_.describe(episode)) : title,
        vector);
    figure.y_label = "element of " + figure.y_label;
    return figure.field =
               space_time(times, elements,
                          values.narrow(0, timeline.first_sample[episode], std::ssize(times)));
  }

  /// A picture of some observed elements, from `[samples, observed variables]`.
  Field& add_observed_picture(const std::string& title, const ColumnGroup& group,
                              const Tensor& values) {
    const auto& observations = problem_.observations;
    std::vector<std::string> names;
    for (const auto k : group.columns) names.push_back(observations.variables[k].name);
    const auto first = ColumnSelection(system_, {group.name}).positions[0];
    const auto [elements, order] = (ColumnSelection(system_, names).positions - first).sort();
    const auto* element = elements.const_data_ptr<int64_t>();
    return add_picture(title, group.name, *observations.timeline,
                       values.index_select(1, to_indices(group.columns).index_select(0, order)),
                       {element, element + elements.numel()});
  }

  /// Gives the latest two pictures the same colours for the same values.
  void share_colours() {
    std::vector<double> range{INFINITY, -INFINITY};
    const auto pictures = std::span(page_.figures).last(2);
    for (const auto& picture : pictures) {
      for (const double value : picture.field.values)
        range = {std::min(range[0], value), std::max(range[1], value)};
    }
    for (auto& picture : pictures) {
      if (range[0] < range[1]) picture.field.range = range;
    }
  }

  void draw_vector(const ColumnGroup& group) {
    const auto own = [&](const Tensor& all) {
      return all.index_select(1, to_indices(group.columns));
    };
    add_picture(run_.trainings.empty() ? group.name : "Fit of " + group.name, group.name, outputs_,
                own(assessment_.values));
    size_t sensors = 0;
    for (const auto& observed : observed_groups_) {
      if (vector_name(observed.name) != group.name) continue;
      if (observed.is_long()) {
        add_observed_picture("Observed " + group.name, observed, problem_.observations.values);
        share_colours();
      } else if (sensors++ < kShownColumns) {
        const auto& columns = assessment_.columns;
        draw_column(std::ranges::find(columns, observed.name) - columns.begin());
      }
    }
  }

  void draw_errors() {
    const auto& observations = problem_.observations;
    if (assessment_.reference.defined()) {
      for (const auto& group : groups_ | std::views::take(kShownColumns)) {
        const auto title =
            fmt::format("Error of {}: model minus {}", group.name, assessment_.reference_name);
        const auto columns = to_indices(group.columns);
        const auto errors = assessment_.values.index_select(1, columns) -
                            assessment_.reference.index_select(1, columns);
        if (group.is_long()) {
          add_picture(title, group.name, outputs_, errors).is_signed = true;
        } else {
          over_time(title, group.name);
          add_curves("", Style::Line, outputs_, errors.squeeze(1));
        }
      }
      return;
    }
    if (observations.empty()) return;
    for (const auto& variable : observed_groups_ | std::views::take(kShownColumns)) {
      const auto misses = assessment_.misses.index_select(1, to_indices(variable.columns));
      const auto title = fmt::format("Error of {}: model minus observed", variable.name);
      if (variable.is_long()) {
        add_observed_picture(title, variable, assessment_.misses).is_signed = true;
      } else {
        over_time(title, variable.name);
        add_curves("", Style::Points, *observations.timeline, misses.squeeze(1));
      }
      if (std::cmp_greater(outputs_.size(), kShownEpisodes * problem_.nodes()))
        draw_episode_errors(variable.name, misses);
    }
  }

  void draw_episode_errors(const std::string& name, const Tensor& misses) {
    const auto& timeline = *problem_.observations.timeline;
    std::map<Role, Curve> curves;
    for (int64_t n = 0; n < timeline.size(); ++n) {
      if (timeline.times_of(n).empty()) continue;
      const auto role = problem_.observations.roles[timeline.first_sample[n]];
      auto& curve =
          curves.try_emplace(role, name_of(role), Style::Points, static_cast<int64_t>(role))
              .first->second;
      curve.x.push_back(timeline.episodes[n].start);
      curve.y.push_back(
          column_rms(misses.slice(0, timeline.first_sample[n], timeline.first_sample[n + 1])
                         .reshape({-1, 1}))[0]);
    }
    auto& figure = over_time(fmt::format("RMSE of {} in each episode", name), name);
    for (auto& [role, curve] : curves) figure.curves.push_back(std::move(curve));
  }

  void draw_loss() {
    if (run_.trainings.empty()) return;
    const auto& training = run_.trainings[0].training;
    auto& figure = page_.figures.emplace_back(
        Figure{.title = "Loss", .x_label = "iteration", .y_label = "loss", .logarithmic = true});
    std::map<int64_t, Curve> curves;
    for (const auto& row : training.history) {
      const auto add_point = [&](int64_t key, const std::string& name, Style style, double loss) {
        auto& curve = curves.try_emplace(key, name, style, std::ssize(curves)).first->second;
        curve.x.push_back(static_cast<double>(row.iteration));
        curve.y.push_back(loss);
      };
      add_point(row.stage, training.stages[row.stage], Style::Line, row.loss);
      if (!std::isnan(row.validation_loss))
        add_point(std::ssize(training.stages), "validation", Style::Points, row.validation_loss);
    }
    for (auto& [key, curve] : curves) figure.curves.push_back(std::move(curve));
  }

  /// The shown episodes keep their positions, and the others lose their times.
  std::pair<std::shared_ptr<const Timeline>, Tensor> shown_part(const Tensor& rows) const {
    auto timeline = std::make_shared<Timeline>(Timeline{.nodes = outputs_.nodes});
    std::vector<Tensor> kept;
    for (int64_t n = 0; const auto& episode : outputs_.episodes) {
      const bool shown =
          shown_.contains(episode.node) && std::ranges::contains(shown_.at(episode.node), n);
      timeline->add(episode, outputs_.times_of(n).first(shown ? outputs_.times_of(n).size() : 0));
      if (shown)
        kept.push_back(rows.slice(0, outputs_.first_sample[n], outputs_.first_sample[n + 1]));
      ++n;
    }
    return {timeline, at::cat(kept)};
  }

  /// What the physics is given that changes with time alone.
  std::vector<std::string> input_columns() const {
    std::vector<std::string> columns;
    for (const auto& definition : system_.definitions().all) {
      const auto depends = [&](System::Home home) {
        return system_.depends_on({definition.name}, home);
      };
      const bool read_by_module =
          std::ranges::contains(system_.info().parameters, definition.name, &Quantity::name);
      if (definition.home == System::Home::Input ||
          (read_by_module && depends(System::Home::Time) && !depends(System::Home::State) &&
           !depends(System::Home::Computed))) {
        for (const auto& group : group_columns(definition.column_names()))
          columns.push_back(group.name);
      }
    }
    columns.resize(std::min(columns.size(), kShownColumns));
    return columns;
  }

  void draw_inputs() {
    const auto [timeline, values] = shown_part(assessment_.values);
    for (const auto& column : input_columns()) {
      const auto input = evaluate_columns(*run_.models[0], timeline,
                                          values.narrow(1, 0, system_.states()), {column})
                             .squeeze(1);
      if (input.dim() > 1) {
        add_picture("Input: " + column, column, *timeline, input);
        continue;
      }
      over_time("Input: " + column, column, training_span());
      add_curves("", Style::Line, *timeline, input);
      if (options_.zoom.empty()) continue;
      over_time(fmt::format("Input: {}, from t = {:g} to {:g}", column, options_.zoom[0],
                            options_.zoom[1]),
                column, {options_.zoom[0], options_.zoom[1]});
      add_curves("", Style::Line, *timeline, input);
    }
  }

  /// What stood for a term when the data were simulated, or undefined.
  Tensor true_term(const Definition& term) const {
    if (!problem_.true_system) return {};
    const auto truth = problem_.true_columns({term.name});
    return truth.size(1) == 1 || truth.size(1) == term.size ? truth.expand({-1, term.size})
                                                            : Tensor();
  }

  void draw_learned_terms() {
    const auto [timeline, values] = shown_part(assessment_.values);
    for (const auto* term : system_.bound<Network>()) {
      if (std::cmp_greater(term->size, kLongestListedVector)) {
        add_picture("Learned term: " + term->name, term->name, *timeline,
                    evaluate_columns(*run_.models[0], timeline,
                                     values.narrow(1, 0, system_.states()), {term->name}));
        if (const auto truth = true_term(*term); truth.defined()) {
          add_picture("True term: " + term->name, term->name, outputs_, truth);
          share_colours();
        }
        continue;
      }
      const auto truth = true_term(*term);
      const auto columns = term->column_names();
      for (int64_t i = 0; const auto& column : columns | std::views::take(kShownColumns)) {
        over_time("Learned term: " + column, column);
        add_curves("learned", Style::Line, *timeline,
                   evaluate_columns(*run_.models[0], timeline,
                                    values.narrow(1, 0, system_.states()), {column})
                       .squeeze(1));
        if (truth.defined()) add_curves("truth", Style::Reference, outputs_, truth.select(1, i++));
      }
    }
  }

  void draw_spread() {
    const auto nodes = problem_.nodes();
    const auto same_times = [&](int64_t n) {
      return std::ranges::equal(outputs_.times_of(n), outputs_.times_of(0));
    };
    if (nodes < 2 || outputs_.size() != nodes ||
        !std::ranges::all_of(std::views::iota(int64_t{0}, nodes), same_times))
      return;
    const std::vector times(outputs_.times_of(0).begin(), outputs_.times_of(0).end());
    const auto spread = [&](const Tensor& values) {
      const auto by_node = values.select(1, 0).reshape({nodes, -1});
      return to_vector(by_node.amax(0) - by_node.amin(0));
    };
    auto& figure = over_time("Spread between nodes: highest minus lowest", assessment_.columns[0]);
    figure.curves.push_back({"model", Style::Line, 0, times, spread(assessment_.values)});
    if (assessment_.reference.defined())
      figure.curves.push_back(
          {assessment_.reference_name, Style::Reference, 1, times, spread(assessment_.reference)});
  }

  const RunSummary& run_;
  const ReportOptions& options_;
  const Problem& problem_;
  const System& system_;
  const Assessment& assessment_;
  const Timeline& outputs_;
  std::vector<ColumnGroup> groups_;
  std::vector<ColumnGroup> observed_groups_;
  std::map<int64_t, std::vector<int64_t>> shown_;
  std::vector<double> stop_times_;
  Page page_;
  Span span_ = kAlways;  ///< Of the latest figure.
};

}  // namespace

std::string make_report(const RunSummary& run, const ReportOptions& options) {
  return Reporter(run, options).html();
}

}  // namespace odeon
