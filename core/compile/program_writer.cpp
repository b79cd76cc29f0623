#include "odeon/core/compile/program_writer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "odeon/core/compile/body_writer.h"

namespace odeon::compile {
namespace {

class ProgramWriter {
 public:
  ProgramWriter(const KernelPlan& plan, const KernelLayout& layout, SpareBlocks& spare)
      : plan_(plan), layout_(layout), spare_(&spare), names_(plan, layout, false) {}

  std::string block(const std::vector<Statement>& statements, int depth) const {
    // Written backwards, since a value goes to memory only if a later statement reads it.
    std::vector<std::string> texts;
    std::set<Id> read_later;
    for (const auto& statement : std::views::reverse(statements)) {
      texts.push_back(statement.kind == Statement::Kind::Compute
                          ? computation(statement.values, read_later)
                          : text_of(statement, depth));
      note_reads(statement, read_later);
    }
    return fmt::format("{}", fmt::join(texts.rbegin(), texts.rend(), ""));
  }

 private:
  void note_reads(const Statement& statement, std::set<Id>& read) const {
    for (const Id id : statement.values) {
      if (statement.kind != Statement::Kind::Compute) {
        read.insert(id);
      } else {
        read.insert(plan_.graph[id].arguments.begin(), plan_.graph[id].arguments.end());
      }
    }
    for (const auto& inner : statement.body) note_reads(inner, read);
  }

  std::string computation(std::vector<Id> order, const std::set<Id>& read_later) const {
    std::erase_if(order, [&](Id id) { return !std::ranges::binary_search(plan_.forward, id); });
    std::set<Id> kept;
    std::ranges::copy_if(order, std::inserter(kept, kept.end()),
                         [&](Id id) { return read_later.contains(id); });
    return BodyWriter(plan_, layout_, false, spare_).write(order, {}, kept);
  }

  std::string text_of(const Statement& statement, int depth) const {
    using Kind = Statement::Kind;
    std::vector<std::string> values;
    for (const Id id : statement.values) values.push_back(names_.vector(id));
    const auto target = statement.target;
    switch (statement.kind) {
      case Kind::Read:
        return fmt::format("  const Vector e{} = variable{};\n", statement.results[0], target);
      case Kind::Write:
        return fmt::format("  variable{0} = running{1} != 0 ? {2} : variable{0};\n", target, depth,
                           values[0]);
      case Kind::LookUp:
        return look_up(statement, values[0], depth);
      case Kind::Append:
        return fmt::format("  machine.template append<{}>({}, running{}, {{{}}});\n", values.size(),
                           target, depth, fmt::join(values, ", "));
      case Kind::When:
        return fmt::format(
            "  if (const Vector running{1} = {2} != 0 ? running{0} : Vector{{}}; "
            "machine.any(running{1})) "
            "{{\n{3}  }}\n",
            depth, depth + 1, values[0], block(statement.body, depth + 1));
      case Kind::Loop:
        return fmt::format("  for (Vector running{} = running{};;) {{\n{}  }}\n", depth + 1, depth,
                           block(statement.body, depth + 1));
      default:
        return fmt::format(
            "  running{0} = {1} != 0 ? running{0} : Vector{{}};\n  if (!machine.any(running{0})) "
            "break;\n",
            depth, values[0]);
    }
  }

  static std::string look_up(const Statement& statement, const std::string& row, int depth) {
    const auto& results = statement.results;
    auto text = fmt::format(
        "  Vector entry{0}[{1}] = {{}};\n  machine.look_up({2}, running{3}, {4}, entry{0});\n",
        results[0], results.size(), statement.target, depth, row);
    for (size_t i = 0; i < results.size(); ++i)
      text += fmt::format("  const Vector e{} = entry{}[{}];\n", results[i], results[0], i);
    return text;
  }

  const KernelPlan& plan_;
  const KernelLayout& layout_;
  SpareBlocks* spare_;
  BodyWriter names_;
};

}  // namespace

std::string write_program(const KernelPlan& plan, const KernelLayout& layout,
                          const Recording& recording) {
  std::string text;
  for (size_t i = 0; i < recording.variables.size(); ++i)
    text += fmt::format("  Vector variable{} = {{}};\n", i);
  SpareBlocks spare(plan.graph, layout, plan.forward);
  const auto body = ProgramWriter(plan, layout, spare).block(recording.statements, 0);
  return text + spare.declarations() + body;
}

}  // namespace odeon::compile
