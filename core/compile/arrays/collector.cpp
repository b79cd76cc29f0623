#include "odeon/core/compile/arrays/collector.h"

#include <algorithm>

namespace odeon::compile {

int Collector::argument_for(Id source) {
  if (latest_ >= 0 && arguments_[latest_] == source) return latest_;
  const auto [entry, is_new] = positions_.try_emplace(source, std::ssize(arguments_));
  if (is_new) {
    arguments_.push_back(source);
    open_runs_.push_back(-1);
  }
  return latest_ = entry->second;
}

void Collector::add(Id source, int64_t from, int64_t to) {
  const Run next{argument_for(source), static_cast<int>(from), static_cast<int>(to)};
  auto& open = open_runs_[next.argument];
  if (open >= 0) {
    auto& run = runs_[open];
    if (run.length == 1) {
      run.from_stride = next.from - run.from;
      run.to_stride = next.to - run.to;
    }
    if (from == run.from + int64_t{run.length} * run.from_stride &&
        to == run.to + int64_t{run.length} * run.to_stride) {
      ++run.length;
      return;
    }
  }
  open = static_cast<int>(runs_.size());
  runs_.push_back(next);
}

void Collector::add(Id source, Run run) {
  run.argument = argument_for(source);
  runs_.push_back(run);
}

Id Collector::finish(int64_t width) {
  return graph_.collect(width, std::move(arguments_), std::move(runs_));
}

Id gather(Graph& graph, Id source, std::span<const int> positions) {
  Collector collector(graph);
  for (int64_t k = 0; const int position : positions) collector.add(source, position, k++);
  return collector.finish(std::ssize(positions));
}

Id scatter(Graph& graph, Id source, std::span<const int> positions, int64_t width) {
  Collector collector(graph);
  for (int64_t k = 0; const int position : positions) collector.add(source, k++, position);
  return collector.finish(width);
}

bool only_moves(const Instruction& collect) {
  std::vector<int> counts(collect.width);
  for (const auto& run : collect.array.runs) {
    for (int k = 0; k < run.length; ++k) ++counts[run.to + k * run.to_stride];
  }
  return std::ranges::count(counts, 1) == collect.width;
}

}  // namespace odeon::compile
