#include "odeon/physics/grid/matpower.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "odeon/physics/grid/record.h"

namespace odeon::grid {
namespace {

using Matrix = std::vector<Record>;

/// The values that a file assigns to the fields of its case, each as rows of words.
class Assignments {
 public:
  explicit Assignments(Lines& lines) : lines_(lines) {
    while (next_line()) {
      while (!rest_.empty()) read_statement();
    }
  }

  std::map<std::string_view, Matrix> values;

 private:
  bool next_line() {
    bool in_block_comment = false;
    while (const auto line = lines_.next()) {
      if (*line == "%{" || *line == "%}") {
        in_block_comment = *line == "%{";
      } else if (!in_block_comment) {
        rest_ = *line;
        return true;
      }
    }
    return false;
  }

  /// A word, a quoted text or one sign; empty at the end of a line.
  std::string_view next_token() {
    rest_ = trimmed(rest_);
    while (rest_.starts_with("...") && next_line()) continue;
    if (rest_.starts_with('%') || rest_.starts_with('#')) rest_ = {};
    if (rest_.empty()) return {};
    auto length = std::max<size_t>(rest_.find_first_of(" \t,;=[]{}%"), 1);
    if (rest_[0] == '\'' || rest_[0] == '"') {
      length = rest_.find(rest_[0], 1);
      lines_.place().require(length++ != std::string_view::npos, "a quote is not closed");
    }
    auto token = rest_.substr(0, length);
    if (token.size() > 3 && token.ends_with("...")) token.remove_suffix(3);
    rest_.remove_prefix(token.size());
    return token;
  }

  Matrix read_matrix(std::string_view closing) {
    const auto start = lines_.place();
    Matrix rows;
    bool in_row = false;
    for (auto token = next_token(); token != closing; token = next_token()) {
      if (token.empty())
        start.require(next_line(), "'{}' is missing at the end of this matrix", closing);
      if (token.empty() || token == ";") {
        in_row = false;
      } else if (token != ",") {
        if (!std::exchange(in_row, true)) rows.push_back({.place = lines_.place()});
        rows.back().fields.push_back(token);
      }
    }
    return rows;
  }

  void read_statement() {
    const auto statement = rest_;
    const auto place = lines_.place();
    const auto name = next_token();
    if (name.empty() || name == ";" || name == "end" || name == "endfunction") return;
    if (name == "function") {
      rest_ = {};
      return;
    }
    const auto must_be_data = [&](bool is_data) {
      place.require(is_data,
                    "'{}' is code, which may change the data and is not run; load the case in "
                    "MATPOWER, and write it again with savecase",
                    excerpt(trimmed(statement)));
    };
    const auto dot = name.find('.');
    must_be_data(dot != std::string_view::npos && next_token() == "=" &&
                 std::ranges::all_of(name, [](unsigned char letter) {
                   return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
                 }));
    const auto first = next_token();
    const bool is_matrix = first == "[" || first == "{";
    must_be_data(is_matrix || first.starts_with('\'') || first.starts_with('"') ||
                 parse_number(first));
    auto& value = values[name.substr(dot + 1)] = {{{first}, place}};
    if (is_matrix) value = read_matrix(first == "[" ? "]" : "}");
    must_be_data(!rest_.starts_with('\''));  // A transpose.
    const auto end = next_token();
    must_be_data(end.empty() || end == ";");
  }

  Lines& lines_;
  std::string_view rest_;
};

/// An expression such as `1 - 2` would shift the columns, so every entry must be a number.
const Matrix& numeric_matrix(const Assignments& file, std::string_view name, size_t columns,
                             const Place& place) {
  const auto found = file.values.find(name);
  place.require(found != file.values.end(), "has no mpc.{}; only MATPOWER's case format 2 is read",
                name);
  for (const auto& row : found->second) {
    const auto wanted = std::max(columns, found->second[0].fields.size());
    row.place.require(row.fields.size() == wanted,
                      "this row of mpc.{} has {} columns instead of {}", name, row.fields.size(),
                      wanted);
    for (const auto entry : row.fields) {
      if (!parse_number(entry))
        row.place.fail("'{}' in mpc.{} is not a number", excerpt(entry), name);
    }
  }
  return found->second;
}

void add_matpower_generators(const Matrix& rows, Case& grid) {
  std::map<size_t, int> count_at;
  for (const auto& row : rows) {
    const auto bus = grid.find_bus(row.whole(0, "GEN_BUS"), row.place);
    const int id = ++count_at[bus];
    if (row.number(7, "GEN_STATUS") <= 0) continue;
    const double own_base = row.number(6, "MBASE");
    grid.generators.push_back(
        {.bus = bus,
         .id = std::to_string(id),
         .power = Complex(row.number(1, "PG"), row.number(2, "QG")) / grid.base_mva,
         .q_min = row.limit(4, "QMIN") / grid.base_mva,
         .q_max = row.limit(3, "QMAX") / grid.base_mva,
         .held_bus = grid.buses[bus].kind == Bus::Kind::Load ? std::nullopt : std::optional(bus),
         .set_point = row.number(5, "VG"),
         .rating = own_base == 0 ? 1 : own_base / grid.base_mva,
         .place = row.place});
  }
}

void add_matpower_branches(const Matrix& rows, Case& grid) {
  std::map<std::pair<size_t, size_t>, int> count_between;
  for (const auto& row : rows) {
    const auto from = grid.find_bus(row.whole(0, "F_BUS"), row.place);
    const auto to = grid.find_bus(row.whole(1, "T_BUS"), row.place);
    const int circuit = ++count_between[std::minmax(from, to)];
    if (!row.in_service(10)) continue;
    const double tap = row.number(8, "TAP");
    row.place.require(from != to && tap >= 0,
                      "a branch must join two different buses, with no negative ratio");
    const auto ratio = std::polar(tap == 0 ? 1 : tap, row.number(9, "SHIFT") * kDegree);
    const Complex charging(0, row.number(4, "BR_B") / 2);
    auto& branch = grid.branches.emplace_back(std::vector{from, to}, std::to_string(circuit));
    branch.join(0, 1,
                grid.series_admittance({row.number(2, "BR_R"), row.number(3, "BR_X")}, row.place),
                ratio);
    branch.ground(0, charging / std::norm(ratio));
    branch.ground(1, charging);
  }
}

/// As after `toggle_dcline`: each end holds its bus's voltage, and where set points differ, the
/// last one counts, in the order of generators, "from" ends and "to" ends.
void add_matpower_dc_lines(const Matrix& rows, Case& grid) {
  std::array<std::map<size_t, double>, 2> set_points;
  for (size_t number = 0; const auto& row : rows) {
    ++number;
    if (row.number(2, "BR_STATUS") <= 0) continue;
    const double sent = row.number(3, "PF");
    const double loss = row.number(15, "LOSS0") + row.number(16, "LOSS1") * sent;
    std::vector<DcTerminal> ends;
    for (size_t end = 0; end < 2; ++end) {
      const auto bus = grid.find_bus(row.whole(end, "the bus number"), row.place);
      const Complex drawn(end == 0 ? sent : loss - sent, -row.number(5 + end, "QF or QT"));
      const Generator control{.bus = bus,
                              .held_bus = bus,
                              .set_point = row.number(7 + end, "VF or VT"),
                              .place = row.place};
      ends.push_back({bus, drawn / grid.base_mva, control});
    }
    const auto before = grid.converters.size();
    grid.add_dc_line(std::to_string(number), ends);
    for (size_t end = 0; before + end < grid.converters.size(); ++end)
      set_points.at(end)[ends[end].bus] = grid.converters[before + end].set_point;
  }
  auto& last = set_points[1];
  last.merge(set_points[0]);
  for (auto& converter : grid.converters) converter.set_point = last[converter.bus];
  // Beside a generator a terminal keeps the file's reactive power, and the generator does the rest.
  std::set<size_t> generating;
  for (auto& generator : grid.generators) {
    if (!last.contains(generator.bus)) continue;
    generator.held_bus = generator.bus;
    generator.set_point = last[generator.bus];
    generating.insert(generator.bus);
    auto& kind = grid.buses[generator.bus].kind;
    if (kind == Bus::Kind::Load) kind = Bus::Kind::Generator;
  }
  std::erase_if(grid.converters,
                [&](const Generator& end) { return generating.contains(end.bus); });
}

}  // namespace

Case read_matpower(const std::filesystem::path& file) {
  Lines lines(file);
  const Assignments assigned(lines);
  Case grid;
  grid.place = {file.string()};
  const auto matrix = [&](std::string_view name, size_t columns) -> const Matrix& {
    return numeric_matrix(assigned, name, columns, grid.place);
  };
  grid.place.require(matrix("baseMVA", 1).size() == 1, "mpc.baseMVA must be one number");
  grid.base_mva = matrix("baseMVA", 1)[0].number(0, "baseMVA");
  for (const auto& row : matrix("bus", 10)) {
    grid.add_bus(row.whole(0, "BUS_I"), row.whole(1, "BUS_TYPE"), row.number(9, "BASE_KV"),
                 row.number(7, "VM"), row.number(8, "VA"), row.place);
    grid.buses.back().power = Complex(row.number(2, "PD"), row.number(3, "QD")) / grid.base_mva;
    grid.buses.back().shunt = Complex(row.number(4, "GS"), row.number(5, "BS")) / grid.base_mva;
  }
  add_matpower_generators(matrix("gen", 8), grid);
  add_matpower_branches(matrix("branch", 11), grid);
  if (assigned.values.contains("dcline")) add_matpower_dc_lines(matrix("dcline", 17), grid);
  return grid;
}

}  // namespace odeon::grid
