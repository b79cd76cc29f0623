#include "odeon/core/odeint/solver_cache.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "odeon/core/compile/graph.h"
#include "odeon/core/odeint/named_methods.h"

namespace odeon::odeint {
namespace {

using compile::Unsupported;

/// A smaller tensor takes columns, where the solver sees how it moves a switch or a pulse in time.
constexpr int64_t kSmallestSharedTensor = 33;

/// A map for several threads, which forgets everything when it has grown large.
template <class Key, class Value>
class Memo {
 public:
  std::optional<Value> find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return std::nullopt;
    return found->second;
  }

  void keep(const Key& key, Value value) {
    constexpr size_t kMostEntries = 1000;
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= kMostEntries) entries_.clear();
    entries_.insert_or_assign(key, std::move(value));
  }

 private:
  std::mutex mutex_;
  std::map<Key, Value> entries_;
};

/// A tape's fingerprint, with the options that a RowSolver is made for.
using TapeKey = std::tuple<std::string, std::string, double, double>;

TapeKey key_of(const Tape& tape, const Options& options) {
  const bool is_fixed = method_named(options.method).has_fixed_steps;
  return {tape.fingerprint(), options.method, is_fixed ? 0 : options.rtol,
          is_fixed ? 0 : options.atol};
}

struct Finding {
  std::shared_ptr<const KnownTape> known;
  std::vector<CaptureSource> sources;
  std::string obstacle;
};

Memo<TapeKey, Finding>& findings() {
  static Memo<TapeKey, Finding> all;
  return all;
}

/// Batches of any size share one.
std::shared_ptr<RowSolver> row_solver_for(const Tape& row,
                                          const std::vector<CaptureSource>& sources,
                                          const Options& options) {
  static Memo<std::pair<TapeKey, std::vector<CaptureSource>>, std::shared_ptr<RowSolver>> all;
  const std::pair key(key_of(row, options), sources);
  if (auto found = all.find(key)) return *found;
  auto solver = std::make_shared<RowSolver>(row, sources, options);
  all.keep(key, solver);
  return solver;
}

/// Numbers are compiled in, until one is seen to change. Gives whether any has now.
bool free_changed_numbers(std::vector<CaptureSource>& sources, const Parts& captured) {
  bool has_changed = false;
  for (auto [source, value] : std::views::zip(sources, captured)) {
    if (source.kind != CaptureSource::Kind::Constant || source.constant == value.item<double>())
      continue;
    source = {CaptureSource::Kind::Columns};
    has_changed = true;
  }
  return has_changed;
}

std::vector<CaptureSource> first_sources(const Tape& row, const Evaluation& whole) {
  std::vector<CaptureSource> sources;
  for (const auto [capture, value] : std::views::zip(row.captures, whole.captured)) {
    const bool is_large = value.sizes() == capture.shape && value.numel() >= kSmallestSharedTensor;
    if (capture.kind == Capture::Kind::Number && !std::isnan(value.item<double>())) {
      sources.push_back({CaptureSource::Kind::Constant, value.item<double>()});
    } else {
      const bool is_shared = capture.kind == Capture::Kind::Layer || is_large;
      sources.push_back({is_shared ? CaptureSource::Kind::Shared : CaptureSource::Kind::Columns});
    }
  }
  return sources;
}

/// As it does not if it counts its calls into the result, or draws Python's or NumPy's random
/// numbers.
void require_repeatable(const Subject& subject, const Evaluation& first) {
  const auto second = record(subject);
  const auto is_equal = [](const Tensor& a, const Tensor& b) {
    return a.is_same(b) || at::equal(a.nan_to_num(), b.nan_to_num());
  };
  if (second.tape.fingerprint() != first.tape.fingerprint() ||
      !std::ranges::equal(first.captured, second.captured, is_equal))
    throw Unsupported("it differs from call to call");
}

}  // namespace

std::shared_ptr<const KnownTape> solver_for(const Subject& subject, const Evaluation& whole,
                                            const Options& options) {
  const auto key = key_of(whole.tape, options);
  auto finding = findings().find(key).value_or(Finding{});
  if (!finding.obstacle.empty()) throw Unsupported(finding.obstacle);
  const bool has_changed = free_changed_numbers(finding.sources, whole.captured);
  const bool has_free_numbers = std::ranges::any_of(
      std::views::zip(finding.sources, whole.tape.captures), [](const auto& pair) {
        const auto& [source, capture] = pair;
        return capture.kind == Capture::Kind::Number &&
               source.kind != CaptureSource::Kind::Constant;
      });
  if (!finding.known || has_free_numbers) require_repeatable(subject, whole);
  if (finding.known && !has_changed) return finding.known;

  try {
    const auto [row, rows] = split_into_rows(subject, whole);
    if (!finding.known) finding.sources = first_sources(row, whole);
    finding.known = std::make_shared<const KnownTape>(
        KnownTape{whole.tape, rows, row_solver_for(row, finding.sources, options)});
  } catch (const Unsupported& reason) {
    give_up_on(whole, options, reason.what());
    throw;
  }
  findings().keep(key, finding);
  return finding.known;
}

void give_up_on(const Evaluation& whole, const Options& options, const std::string& obstacle) {
  findings().keep(key_of(whole.tape, options), {.obstacle = obstacle});
}

}  // namespace odeon::odeint
