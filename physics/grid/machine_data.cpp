#include "odeon/physics/grid/machine_data.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "odeon/core/data/csv.h"
#include "odeon/physics/grid/record.h"

namespace odeon::grid {
namespace {

/// Where a DYR model has H, with D after it, and X'd. Without one the reactance is the RAW file's.
struct MachineModel {
  std::string_view name;
  size_t parameters;
  size_t inertia;
  std::optional<size_t> reactance;
};

constexpr std::array<MachineModel, 5> kMachineModels{{{"gencls", 2, 0, {}},
                                                      {"genrou", 14, 4, 8},
                                                      {"genroe", 14, 4, 8},
                                                      {"gensal", 12, 3, 7},
                                                      {"gensae", 12, 3, 7}}};
/// A record starts with the bus, the model and the generator's id.
constexpr size_t kFirstParameter = 3;

class MachineReader {
 public:
  explicit MachineReader(const Case& grid) : grid_(grid) {
    file_.machines.resize(grid.generators.size());
    file_.other_models.resize(grid.generators.size());
    for (size_t i = 0; const auto& generator : grid.generators)
      positions_[{grid.buses[generator.bus].number, lower_case(generator.id)}] = i++;
  }

  void read_dyr(const std::filesystem::path& path) {
    Lines lines(path);
    Record record;
    while (const auto line = lines.next()) {
      if (record.fields.empty()) record.place = lines.place();
      if (split_fields(*line, lines.place(), record.fields) && !record.fields.empty())
        add_model(std::exchange(record, {}));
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
        add_machine(*generator, {inertias[row], dampings[row], {0, reactances[row]}}, place);
      } else {
        unmatched_.push_back(fmt::format("bus {} '{}'", buses[row], excerpt(id)));
      }
    }
  }

  MachineFile finish() {
    for (const auto& [heading, counts] : {std::pair("reduced to classical machines", &reduced_),
                                          std::pair("left out models", &left_out_)}) {
      std::vector<std::string> parts;
      for (const auto& [name, count] : *counts) parts.push_back(fmt::format("{} {}", count, name));
      if (!parts.empty())
        file_.notes.push_back(fmt::format("{}: {}", heading, fmt::join(parts, ", ")));
    }
    if (!unmatched_.empty())
      file_.notes.push_back("left out machines with no generator in service: " +
                            some_of(unmatched_));
    return std::move(file_);
  }

 private:
  std::optional<size_t> find_generator(double bus, const std::string& id) const {
    const auto found = positions_.find({bus, lower_case(id)});
    return found == positions_.end() ? std::nullopt : std::optional(found->second);
  }

  void add_machine(size_t generator, const MachineData& machine, const Place& place) {
    place.require(!file_.machines[generator], "this generator already has a machine model");
    place.require(machine.inertia >= 0, "H cannot be negative");
    place.require(
        machine.impedance.imag() > 0,
        "the machine's reactance, which for GENCLS is ZX in the RAW file, must be positive");
    file_.machines[generator] = machine;
  }

  void add_model(const Record& record) {
    record.place.require(!record.text(1).empty() && !parse_number(record.text(1)),
                         "a DYR record is a bus, a model's name, an id and parameters; a table of "
                         "machines must be named .csv");
    const auto generator =
        find_generator(parse_number(record.text(0)).value_or(0), record.text(2, "1"));
    const auto name = excerpt(record.text(lower_case(record.text(1)) == "usrmdl" ? 3 : 1));
    const auto* model =
        std::ranges::find(kMachineModels, lower_case(record.text(1)), &MachineModel::name);
    if (model == kMachineModels.end()) {
      ++left_out_[name];
      if (generator) file_.other_models[*generator].push_back(name);
      return;
    }
    record.place.require(record.fields.size() == kFirstParameter + model->parameters,
                         "{} takes an id and {} parameters before its '/', got {} fields", name,
                         model->parameters, record.fields.size() - 2);
    if (!generator) {
      unmatched_.push_back(
          fmt::format("{} at bus {} '{}'", name, excerpt(record.text(0)), excerpt(record.text(2))));
      return;
    }
    const auto& unit = grid_.generators[*generator];
    const auto parameter = [&](size_t i, std::string_view what) {
      return record.number(kFirstParameter + i, what);
    };
    auto impedance = unit.source_impedance;
    if (model->reactance) {
      impedance.imag(parameter(*model->reactance, "X'd") / unit.rating);
      ++reduced_[name];
    }
    add_machine(*generator,
                {parameter(model->inertia, "H") * unit.rating,
                 parameter(model->inertia + 1, "D") * unit.rating, impedance},
                record.place);
  }

  const Case& grid_;
  MachineFile file_;
  std::map<std::pair<double, std::string>, size_t> positions_;
  std::map<std::string, int> reduced_;
  std::map<std::string, int> left_out_;
  std::vector<std::string> unmatched_;
};

}  // namespace

MachineFile read_machines(const std::filesystem::path& file, const Case& grid) {
  MachineReader reader(grid);
  lower_case(file.extension().string()) == ".csv" ? reader.read_table(file) : reader.read_dyr(file);
  return reader.finish();
}

}  // namespace odeon::grid
