#include "odeon/apps/report/report.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "odeon/apps/console.h"
#include "odeon/apps/report/findings.h"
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

class Reporter {
 public:
  Reporter(const RunSummary& run, const ReportOptions& options)
      : run_(run),
        options_(options),
        problem_(run.problem),
        system_(*problem_.system),
        assessment_(run.assessment),
        outputs_(*problem_.outputs),
        shown_(choose_episodes(problem_)),
        stop_times_(assessment_.stop_times(outputs_.size())),
        page_{run.title, summary_rows(run), assessment_.warnings} {}

  std::string html() {
    const at::NoGradGuard no_gradients;
    describe_selection();
    for (int64_t i = 0; i < std::ssize(assessment_.columns) && std::cmp_less(i, kShownColumns); ++i)
      draw_column(i);
    draw_errors();
    draw_loss();
    draw_inputs();
    draw_learned_terms();
    std::ranges::move(learned_curves(*run_.models[0]), std::back_inserter(page_.figures));
    draw_spread();
    page_.tables = finding_tables(run_);
    return page_.html();
  }

 private:
  using Span = std::pair<double, double>;
  static constexpr Span kAlways{-INFINITY, INFINITY};

  void describe_selection() {
    for (const auto& note : problem_.notes) page_.rows.emplace_back("data", note);
    size_t episodes = 0;
    for (const auto& [node, own] : shown_) episodes += own.size();
    if (std::cmp_less(episodes, outputs_.size()) || assessment_.columns.size() > kShownColumns) {
      page_.rows.emplace_back(
          "drawn",
          fmt::format("{} of {} episodes and {} of {} columns; prediction.csv has them all",
                      episodes, outputs_.size(),
                      std::min(assessment_.columns.size(), kShownColumns),
                      assessment_.columns.size()));
    }
    if (!assessment_.failures.empty()) page_.warnings.push_back(assessment_.failures);
  }

  std::string label_of(const std::string& column) const {
    for (const auto* quantities : {&system_.info().states, &system_.info().parameters}) {
      const auto found =
          std::ranges::find(*quantities, column.substr(0, column.find('[')), &Quantity::name);
      if (found != quantities->end() && !found->unit.empty())
        return fmt::format("{} ({})", column, found->unit);
    }
    return column;
  }

  Figure& over_time(std::string title, const std::string& column, Span span = kAlways) {
    span_ = span;
    const auto axis = problem_.clock ? fmt::format("t ({} from {})", name_of(problem_.clock->unit),
                                                   problem_.clock->text(0))
                                     : "t";
    auto& figure = page_.figures.emplace_back(std::move(title), axis, label_of(column));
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
    };
    if (problem_.true_system && problem_.nodes() > 1) {
      over_time("True " + column, column, training_span());
      add_curves("", Style::Line, outputs_, assessment_.reference.select(1, i));
    }
    draw(run_.trainings.empty() ? column : "Fit of " + column, training_span());
    if (problem_.training_end) draw("Forecast of " + column, kAlways);
  }

  void draw_errors() {
    const auto& observations = problem_.observations;
    if (assessment_.reference.defined()) {
      for (int64_t i = 0;
           const auto& column : assessment_.columns | std::views::take(kShownColumns)) {
        over_time(fmt::format("Error of {}: model minus {}", column, assessment_.reference_name),
                  column);
        add_curves("", Style::Line, outputs_,
                   assessment_.values.select(1, i) - assessment_.reference.select(1, i));
        ++i;
      }
      return;
    }
    if (observations.empty()) return;
    for (int64_t k = 0;
         const auto& variable : observations.variables | std::views::take(kShownColumns)) {
      const auto misses = assessment_.misses.select(1, k++);
      over_time(fmt::format("Error of {}: model minus observed", variable.name), variable.name);
      add_curves("", Style::Points, *observations.timeline, misses);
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
          column_rms(misses.slice(0, timeline.first_sample[n], timeline.first_sample[n + 1]))[0]);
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
        std::ranges::copy(definition.column_names(), std::back_inserter(columns));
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
      over_time("Input: " + column, column, training_span());
      add_curves("", Style::Line, *timeline, input);
      if (options_.zoom.empty()) continue;
      over_time(fmt::format("Input: {}, from t = {:g} to {:g}", column, options_.zoom[0],
                            options_.zoom[1]),
                column, {options_.zoom[0], options_.zoom[1]});
      add_curves("", Style::Line, *timeline, input);
    }
  }

  void draw_learned_terms() {
    const auto [timeline, values] = shown_part(assessment_.values);
    for (const auto* term : system_.bound<Network>()) {
      for (const auto& column : term->column_names() | std::views::take(kShownColumns)) {
        over_time("Learned term: " + column, column);
        add_curves("learned", Style::Line, *timeline,
                   evaluate_columns(*run_.models[0], timeline,
                                    values.narrow(1, 0, system_.states()), {column})
                       .squeeze(1));
        if (problem_.true_system)
          add_curves("truth", Style::Reference, outputs_,
                     problem_.true_columns({column}).squeeze(1));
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
