#include "odeon/models/export/script_names.h"

#include <map>

namespace odeon {
namespace {

bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

using InputColumn = std::pair<compile::Source, int64_t>;

/// The signals of a point are its time and then its inputs.
std::map<InputColumn, std::string> input_names(const System& system) {
  using compile::Source;
  const std::map<System::Home, InputColumn> firsts{{System::Home::State, {Source::Carry, 0}},
                                                   {System::Home::Fitted, {Source::Fitted, 0}},
                                                   {System::Home::Fixed, {Source::Fixed, 0}},
                                                   {System::Home::Input, {Source::Signal, 1}}};
  std::map<InputColumn, std::string> names{{{Source::Signal, 0}, "t"}};
  for (const auto& definition : system.definitions().all) {
    if (!firsts.contains(definition.home)) continue;
    const auto [source, first] = firsts.at(definition.home);
    auto columns = definition.column_names();
    if (const auto& own = definition.name; definition.is_cubic_column())
      columns = {own + " chord", own + " since", own + " until", own + " bend"};
    for (int64_t column = first + definition.offset; const auto& name : columns)
      names.try_emplace({source, column++}, name);
  }
  return names;
}

}  // namespace

std::string Identifiers::add(std::string_view name) {
  std::string plain;
  for (const char c : name) {
    if (is_ascii_letter(c) || is_ascii_digit(c)) {
      plain += c;
    } else if (!plain.empty() && !plain.ends_with('_')) {
      plain += '_';
    }
  }
  if (plain.ends_with('_')) plain.pop_back();
  if (plain.empty() || is_ascii_digit(plain[0])) plain.insert(0, "value_");
  while (compile::is_reserved_in_scripts(plain) || !taken_.insert(plain).second) plain += '_';
  return plain;
}

compile::ScriptNames names_at_point(const System& system, const compile::Graph& graph,
                                    std::span<const compile::Id> results,
                                    std::span<const std::string> result_names) {
  Identifiers identifiers;
  compile::ScriptNames names;
  const auto inputs = input_names(system);
  for (const auto id : graph.needed_by(results)) {
    if (graph[id].op != compile::Op::Input) continue;
    if (const auto input = inputs.find({graph[id].source, graph[id].index}); input != inputs.end())
      names[id] = identifiers.add(input->second);
  }
  for (size_t i = 0; i < result_names.size(); ++i) {
    if (!names.contains(results[i])) names[results[i]] = identifiers.add(result_names[i]);
  }
  return names;
}

}  // namespace odeon
