#include "odeon/physics/grid/machine_data.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "odeon/core/data/csv.h"
#include "odeon/physics/grid/plants/blocks.h"
#include "odeon/physics/grid/record.h"

namespace odeon::grid {
namespace {

/// A record starts with the bus, the model and the generator's id.
constexpr size_t kFirstParameter = 3;

class MachineReader {
 public:
  MachineReader(const Case& grid, Detail detail) : grid_(grid), detail_(detail) {
    file_.machines.resize(grid.generators.size());
    file_.other_models.resize(grid.generators.size());
    for (size_t i = 0; const auto& generator : grid.generators)
      positions_[{grid.buses[generator.bus].number, lower_case(generator.id)}] = i++;
  }

  void read_dyr(const std::filesystem::path& path) {
    Lines lines(path);
    Record record;
    while (const auto line = lines.next()) {
      if (trimmed(*line).find_first_of("#!%*;") == 0) continue;
      if (record.fields.empty()) record.place = lines.place();
      const auto first = record.fields.size();
      const bool is_whole = split_fields(*line, lines.place(), record.fields);
      // A record of unknown length would otherwise swallow the next.
      record.place.require(
          first == 0 || find_model_kind(record.text(first + 1)) == nullptr ||
              find_model_kind(record.text(1)) != nullptr || lower_case(record.text(1)) == "usrmdl",
          "this has no '/' before the next record; a comment starts with '/' or '#'");
      if (is_whole && !record.fields.empty()) add_model(std::exchange(record, {}));
    }
    record.place.require(record.fields.empty(), "the file ends before this record's '/'");
  }

  void read_table(const std::filesystem::path& path) {
    const CsvFile table(path, {"bus", "id", "H_s", "D_pu", "xd_prime_pu"});
    const auto buses = table.numbers("bus");
    const auto inertias = table.numbers("H_s");
    const auto dampings = table.numbers("D_pu");
    const auto reactances = table.numbers("xd_prime_pu");
    for (size_t row = 0; row < table.rows(); ++row) {
      const auto place = table.place(row);
      place.require(std::isfinite(buses[row] + inertias[row] + dampings[row] + reactances[row]),
                    "bus, H_s, D_pu and xd_prime_pu each need a number");
      const auto id = identifier_in(table.cells("id")[row]);
      if (const auto generator = find_generator(buses[row], id)) {
        add_machine(*generator, {inertias[row], dampings[row], {0, reactances[row]}},
                    {&classical_kind(), {}, place});
      } else {
        unmatched_.push_back(fmt::format("bus {} '{}'", buses[row], excerpt(id)));
      }
    }
  }

  MachineFile finish() {
    for (auto& [generator, control] : controls_) attach(generator, std::move(control));
    std::vector<std::string> parts;
    for (const auto& [name, count] : reduced_) parts.push_back(fmt::format("{} {}", count, name));
    if (!parts.empty())
      file_.notes.push_back(
          fmt::format("reduced to classical machines: {}", fmt::join(parts, ", ")));
    if (!unmatched_.empty())
      file_.notes.push_back("left out models with no generator in service: " + some_of(unmatched_));
    return std::move(file_);
  }

 private:
  std::optional<size_t> find_generator(double bus, const std::string& id) const {
    const auto found = positions_.find({bus, lower_case(id)});
    return found == positions_.end() ? std::nullopt : std::optional(found->second);
  }

  void add_machine(size_t generator, MachineData machine, ModelRecord windings) {
    const auto& place = windings.place;
    place.require(!file_.machines[generator], "this generator already has a machine model");
    place.require(machine.inertia >= 0, "H cannot be negative");
    place.require(
        machine.impedance.imag() > 0,
        "the machine's reactance, which for GENCLS is ZX in the RAW file, must be positive");
    machine.models[PlantRole::Machine] = std::move(windings);
    file_.machines[generator] = std::move(machine);
  }

  void leave_out(std::optional<size_t> generator, const std::string& name) {
    ++file_.left_out[name];
    if (generator) file_.other_models[*generator].push_back(name);
  }

  /// A control may come before its machine in the file.
  void attach(size_t generator, ModelRecord control) {
    auto& machine = file_.machines[generator];
    const auto name = upper_case(control.kind->name);
    const auto role = control.kind->role;
    if (!machine) {
      leave_out(generator, name);
    } else if (role != PlantRole::Governor &&
               machine->models.at(PlantRole::Machine).kind == &classical_kind()) {
      leave_out(generator, name + " on a classical machine");
    } else {
      const auto [earlier, is_new] = machine->models.try_emplace(role, control);
      control.place.require(is_new, "this {} does the job of the generator's {} at {}", name,
                            upper_case(earlier->second.kind->name), earlier->second.place.text);
    }
  }

  void add_windings(size_t generator, ModelRecord model) {
    const auto& unit = grid_.generators[generator];
    MachineData machine{model.values.at("#h") * unit.rating, model.values.at("#d") * unit.rating,
                        unit.source_impedance};
    if (model.kind != &classical_kind())
      machine.impedance.imag(model.values.at(detail_ == Detail::Full ? "xpp" : "xdp") /
                             unit.rating);
    if (model.kind != &classical_kind() && detail_ == Detail::Classical) {
      ++reduced_[upper_case(model.kind->name)];
      model = {&classical_kind(), {}, model.place};
    }
    add_machine(generator, machine, std::move(model));
  }

  void add_model(const Record& record) {
    record.place.require(!record.text(1).empty() && !parse_number(record.text(1)),
                         "a DYR record is a bus, a model's name, an id and parameters; a table of "
                         "machines must be named .csv");
    const auto generator =
        find_generator(parse_number(record.text(0)).value_or(0), record.text(2, "1"));
    const auto name = excerpt(record.text(lower_case(record.text(1)) == "usrmdl" ? 3 : 1));
    const auto* kind = find_model_kind(record.text(1));
    if (kind == nullptr || (kind->role != PlantRole::Machine && detail_ == Detail::Classical)) {
      leave_out(generator, upper_case(name));
      return;
    }
    const auto fields = kind->field_names();
    record.place.require(record.fields.size() == kFirstParameter + fields.size(),
                         "{} takes an id and {} parameters before its '/', got {} fields", name,
                         fields.size(), record.fields.size() - 2);
    if (!generator) {
      unmatched_.push_back(
          fmt::format("{} at bus {} '{}'", name, excerpt(record.text(0)), excerpt(record.text(2))));
      return;
    }
    ModelRecord model{kind, {}, record.place};
    std::vector<double> numbers;
    for (size_t i = kFirstParameter; const auto& field : fields) {
      // The id of IEEEG1's second machine is text.
      numbers.push_back(
          field == "#m"
              ? 0
              : record.number(i, upper_case(field.substr(field.starts_with('#') ? 1 : 0))));
      model.values[field] = numbers.back();
      ++i;
    }
    const auto lack =
        kind->lacks == nullptr ? "" : kind->lacks(numbers, record.number(0, "the bus"));
    if (!lack.empty()) {
      leave_out(generator, fmt::format("{} with {}", upper_case(name), lack));
    } else if (kind->role == PlantRole::Machine) {
      add_windings(*generator, std::move(model));
    } else {
      controls_.emplace_back(*generator, std::move(model));
    }
  }

  const Case& grid_;
  Detail detail_;
  MachineFile file_;
  std::map<std::pair<double, std::string>, size_t> positions_;
  std::map<std::string, int> reduced_;
  std::vector<std::pair<size_t, ModelRecord>> controls_;
  std::vector<std::string> unmatched_;
};

}  // namespace

MachineFile read_machines(const std::filesystem::path& file, const Case& grid, Detail detail) {
  MachineReader reader(grid, detail);
  lower_case(file.extension().string()) == ".csv" ? reader.read_table(file) : reader.read_dyr(file);
  return reader.finish();
}

}  // namespace odeon::grid
