#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

namespace odeon::test {

/// A random hybrid system whose solution is known exactly.
///
/// The states x0, x1 and so on have rates that are constant between thresholds and switching times,
/// and so move along straight lines, with limits, doses and resets. The last state, z, filters x0
/// and counts events. All numbers are parameters, drawn from a coarse grid, so that things often
/// coincide with each other and with the outputs.
class ExactHybrid {
 public:
  explicit ExactHybrid(int seed);

  /// The `physics:` and `time:` of a configuration, whose fitted values are p0, p1 and so on.
  std::string yaml(const std::vector<double>& starts) const;
  int64_t states() const { return count_ + 1; }
  const std::vector<double>& outputs() const { return outputs_; }

  /// Parameters for which there is a solution.
  std::vector<double> draw();
  /// The states at the outputs. There is none where several would do, as for a state that is put
  /// exactly on a threshold which repels it, or where events set each other off without end.
  std::optional<std::vector<double>> solve(const std::vector<double>& p) const;

 private:
  friend class ExactRun;

  /// A parameter is `first + spacing * k`, for a whole k below `choices`.
  struct Choices {
    double first, spacing;
    int choices;
  };
  // All other numbers below are positions of states or of parameters.
  struct Term {
    int target, size;
  };
  /// Its terms are added to rates while the state is above the level, or after that time.
  struct Switch {
    int state, level;
    std::vector<Term> terms;
    int spelling;
  };
  struct Limit {
    int state, level;
    double side, slope;
  };
  enum class Trigger : uint8_t { At, Every, Falls, Rises };
  struct Event {
    Trigger trigger;
    int state, level, period;
    Term change;
    bool adds;
  };

  int pick(int count) { return static_cast<int>(random_() % count); }
  int parameter(Choices choices);
  std::string indicator(const Switch& own) const;
  std::string name(int state) const;

  std::mt19937 random_;
  int count_;
  std::vector<Choices> choices_;
  std::vector<int> starts_, rates_;
  int decay_;
  std::vector<Switch> switches_;  ///< At most one for each state, in their order. -1 is time.
  std::vector<Limit> limits_;
  std::vector<Event> events_;
  std::vector<double> outputs_;
};

}  // namespace odeon::test
