#include "odeon/core/compile/arrays/sparse_jacobian.h"

#include <fmt/format.h>

#include <algorithm>

#include "odeon/core/compile/arrays/collector.h"
#include "odeon/core/compile/differentiate.h"

namespace odeon::compile {
namespace {

std::vector<int> rows_of(const SparseJacobian& jacobian) {
  std::vector<int> rows;
  for (const auto& place : jacobian.places) rows.push_back(place.row);
  return rows;
}

/// Sums elements of vectors into the entries of a Jacobian.
class EntrySum {
 public:
  explicit EntrySum(int64_t most_entries) : most_entries_(most_entries) {}

  void add(MatrixEntry place, Id source, int element) {
    if (std::ssize(terms_) > 2 * most_entries_)
      throw Unsupported(fmt::format("its Jacobian has more than {} entries", most_entries_));
    terms_.push_back({place, source, element});
  }

  SparseJacobian finish(Graph& graph) {
    std::ranges::stable_sort(terms_, {}, [](const Term& term) { return term.place.order(); });
    SparseJacobian sum;
    Collector collector(graph);
    for (const auto& [place, source, element] : terms_) {
      if (sum.places.empty() || sum.places.back() != place) sum.places.push_back(place);
      collector.add(source, element, std::ssize(sum.places) - 1);
    }
    if (!sum.places.empty()) sum.values = collector.finish(std::ssize(sum.places));
    return sum;
  }

 private:
  struct Term {
    MatrixEntry place;
    Id source;
    int element;
  };
  int64_t most_entries_;
  std::vector<Term> terms_;
};

/// Adds the rows of one Jacobian to others, as runs of a Collect would.
class RowMover {
 public:
  RowMover(const SparseJacobian& source, int rows)
      : source_(source), by_row_(rows_of(source), rows) {}

  void move(const Run& run, EntrySum& sum) const {
    for (int k = 0; k < run.length; ++k) {
      const int row = run.from + k * run.from_stride;
      for (const int entry : by_row_.of(row))
        sum.add({run.to + k * run.to_stride, source_.places[entry].column}, source_.values, entry);
    }
  }

 private:
  const SparseJacobian& source_;
  Buckets by_row_;
};

class SparseSweep {
 public:
  SparseSweep(Graph& graph, Id variable, int64_t most_entries)
      : graph_(graph), most_entries_(most_entries) {
    auto& identity = known_[variable];
    for (int i = 0; i < graph[variable].width; ++i) identity.places.push_back({i, i});
    identity.values = graph.resize(graph.constant(1), graph[variable].width);
  }

  SparseJacobian of(Id result) {
    const auto order = graph_.needed_by({&result, 1});
    std::map<Id, Id> last_reader;
    for (const Id id : order) {
      for (const Id argument : graph_[id].arguments) last_reader[argument] = id;
    }
    for (const Id id : order) {
      const auto& arguments = graph_[id].arguments;
      if (std::ranges::none_of(arguments, [&](Id x) { return known_.contains(x); })) continue;
      if (auto found = differentiate(id); !found.places.empty()) known_[id] = std::move(found);
      for (const Id argument : arguments) {
        if (last_reader[argument] == id) known_.erase(argument);
      }
    }
    return known_[result];
  }

 private:
  SparseJacobian differentiate(Id id) {
    const auto& instruction = graph_[id];
    const Id first = instruction.arguments[0];
    if (is_elementwise(instruction.op)) return of_elementwise(id);
    if (instruction.op == Op::Collect) return of_collect(instruction);
    if (instruction.op == Op::Linear) return of_layer(instruction);
    if (instruction.op != Op::Largest) throw Unsupported("its equations solve a linear system");
    const int width = graph_[first].width;
    return moved(scaled_rows(known_.at(first), largest_shares(graph_, id), true), width,
                 {.length = width, .to_stride = 0});
  }

  SparseJacobian moved(const SparseJacobian& source, int rows, const Run& run) {
    EntrySum sum(most_entries_);
    RowMover(source, rows).move(run, sum);
    return sum.finish(graph_);
  }

  /// A slope that `chooses` a branch gives zero for the other, even where that is singular.
  SparseJacobian scaled_rows(SparseJacobian source, Id slope, bool chooses) {
    if (graph_[slope].width > 1) slope = gather(graph_, slope, rows_of(source));
    const Expr factor{&graph_, slope};
    const Expr values{&graph_, source.values};
    // Scale would let the other branch's infinity into a second derivative.
    source.values = chooses ? (factor * select(factor, values, factor.like(0))).id
                            : apply(Op::Scale, values, factor).id;
    return source;
  }

  /// The Jacobian of `value`, with zeros in the rows in which that is infinite.
  SparseJacobian without_poles(SparseJacobian source, Id value) {
    if (graph_[value].width > 1) value = gather(graph_, value, rows_of(source));
    source.values = zero_where_infinite({&graph_, value}, {&graph_, source.values}).id;
    return source;
  }

  SparseJacobian of_elementwise(Id id) {
    const auto& [op, width, arguments] =
        std::tie(graph_[id].op, graph_[id].width, graph_[id].arguments);
    std::vector<SparseJacobian> parts;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto inner = known_.find(arguments[i]);
      if (inner == known_.end()) continue;
      const Id slope = chain(graph_, id, i, graph_.constant(1));
      if (graph_.constant_value(slope) == 0.0) continue;
      const bool is_broadcast = graph_[arguments[i]].width < width;
      const auto rows =
          flattens_pole(graph_, id, i) ? without_poles(inner->second, arguments[i]) : inner->second;
      parts.push_back(
          scaled_rows(is_broadcast ? moved(rows, 1, {.length = width, .from_stride = 0}) : rows,
                      slope, op == Op::Select || op == Op::Min || op == Op::Max));
    }
    if (parts.size() == 1) return parts[0];
    if (parts.size() == 2 && parts[0].places == parts[1].places)
      return {parts[0].places, graph_.apply(Op::Add, {parts[0].values, parts[1].values})};
    EntrySum sum(most_entries_);
    for (const auto& part : parts) {
      for (int k = 0; const auto& place : part.places) sum.add(place, part.values, k++);
    }
    return sum.finish(graph_);
  }

  SparseJacobian of_collect(const Instruction& collect) {
    EntrySum sum(most_entries_);
    std::map<Id, RowMover> movers;
    for (const auto& run : collect.array.runs) {
      const Id source = collect.arguments[run.argument];
      if (!known_.contains(source)) continue;
      movers.try_emplace(source, known_.at(source), graph_[source].width)
          .first->second.move(run, sum);
    }
    return sum.finish(graph_);
  }

  /// Each pair of a cell and a column that it depends on goes through the layer as a cell.
  SparseJacobian of_layer(const Instruction& linear) {
    const auto& inner = known_.at(linear.arguments[0]);
    const int stride = padded_cells(static_cast<int>(linear.index));
    const auto pair_of = [&](MatrixEntry place) {
      return MatrixEntry{place.row % stride, place.column}.order();
    };
    std::map<std::pair<int, int>, int> pairs;
    for (const auto& place : inner.places) pairs.try_emplace(pair_of(place));
    for (int number = 0; auto& entry : pairs) entry.second = number++;

    const int pair_stride = padded_cells(static_cast<int>(pairs.size()));
    std::vector<int> positions;
    for (const auto& place : inner.places)
      positions.push_back(place.row / stride * pair_stride + pairs.at(pair_of(place)));
    auto layer = linear.layer;
    layer.bias = -1;
    const Id inputs =
        scatter(graph_, inner.values, positions, int64_t{layer.columns} * pair_stride);
    const Id outputs = graph_.linear(layer, inputs, std::ssize(pairs));
    EntrySum sum(most_entries_);
    for (int unit = 0; unit < layer.rows; ++unit) {
      for (const auto& [pair, number] : pairs) {
        const auto [diagonal, cell] = pair;
        sum.add({unit * stride + cell, diagonal + cell}, outputs, unit * pair_stride + number);
      }
    }
    return sum.finish(graph_);
  }

  Graph& graph_;
  int64_t most_entries_;
  std::map<Id, SparseJacobian> known_;
};

}  // namespace

SparseJacobian sparse_jacobian(Graph& graph, Id result, Id variable, int64_t most_entries) {
  return SparseSweep(graph, variable, most_entries).of(result);
}

}  // namespace odeon::compile
