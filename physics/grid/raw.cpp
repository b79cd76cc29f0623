#include "odeon/physics/grid/raw.h"

#include <algorithm>
#include <cctype>

#include "odeon/physics/grid/raw_transformer.h"
#include "odeon/physics/grid/record.h"

namespace odeon::grid {
namespace {

bool is_terminator(const Record& record) {
  return record.text(0) == "0" && !parse_number(record.text(1));
}

class RawReader {
 public:
  explicit RawReader(const std::filesystem::path& file) : lines_(file) {
    case_.place = {file.string()};
  }

  Case read() {
    read_header();
    section("bus", [&](const Record& record) {
      case_.add_bus(record.whole(0, "the bus number"), record.whole(3, "IDE", 1),
                    record.number(2, "BASKV", 0), record.number(7, "VM", 1),
                    record.number(8, "VA", 0), record.place);
    });
    section("load", [&](const Record& record) { add_load(record); });
    section("fixed shunt", [&](const Record& record) {
      if (record.in_service(2))
        case_.buses[bus(record, 0)].shunt += per_unit(record, 3, "GL", "BL");
    });
    section("generator", [&](const Record& record) { add_generator(record); });
    section("branch", [&](const Record& record) { add_line(record); });
    if (version_ >= 34)
      section("switching device", [&](const Record& record) { add_switch(record); });
    section("transformer", [&](const Record& record) {
      std::vector records{record};
      while (records.size() < (record.whole(2, "K", 0) == 0 ? 4 : 5))
        records.push_back(continuation());
      add_transformer(records, version_, case_);
    });
    read_other_equipment();
    if (!stranded_.empty())
      case_.notes.push_back("left out generators at buses of type 1, as PSS/E does: " +
                            some_of(stranded_));
    return std::move(case_);
  }

 private:
  /// The next line with a field. None at `Q` or the end of the file, and from then on.
  std::optional<Record> next_record() {
    if (ahead_) return std::exchange(ahead_, {});
    while (const auto line = quit_ ? std::nullopt : lines_.next()) {
      Record record{.place = lines_.place()};
      split_fields(*line, record.place, record.fields);
      quit_ = record.fields.size() == 1 && lower_case(record.fields[0]) == "q";
      if (!record.fields.empty() && !quit_) return record;
    }
    return std::nullopt;
  }

  Record continuation() {
    auto record = next_record();
    if (!record) lines_.place().fail("the file ends inside a record");
    return std::move(*record);
  }

  void skip(int64_t records) {
    for (int64_t i = 0; i < records; ++i) continuation();
  }

  /// A file may end between sections, but one that ends inside a section was cut short.
  template <class Add>
  void section(std::string_view name, Add add) {
    bool started = false;
    for (; const auto record = next_record(); started = true) {
      if (is_terminator(*record)) return;
      add(*record);
    }
    lines_.place().require(quit_ || !started,
                           "the file ends inside its {} data, which a line '0' must close", name);
  }

  void read_header() {
    const auto header = next_record();
    if (!header) case_.place.fail("is empty");
    const auto& at = header->place;
    at.require(
        parse_number(header->text(0, "0")).has_value(),
        "a PSS/E RAW file starts with IC, SBASE, REV, got '{}'; a MATPOWER case must be named .m",
        excerpt(header->text(0)));
    at.require(header->whole(0, "IC", 0) == 0, "only a base case, with IC = 0, can be read");
    version_ = header->code(2, "the RAW version", 31, 35, 30);
    case_.base_mva = header->number(1, "SBASE", 100);
    if (const double frequency = header->number(5, "BASFRQ", 0); frequency != 0)
      case_.frequency = frequency;
    read_title();
    read_title();
    ahead_ = next_record();
    const auto is_solver_setting = [](const Record& record) {
      return std::isalpha(static_cast<unsigned char>(record.text(0)[0])) != 0;
    };
    if (version_ >= 34 && ahead_ && (is_terminator(*ahead_) || is_solver_setting(*ahead_))) {
      section("system-wide", [&](const Record& record) {
        record.place.require(is_solver_setting(record),
                             "a line '0' must close the system-wide data");
      });
    }
  }

  void read_title() {
    const auto line = lines_.next().value_or("");
    // Any text may be a title, so its quotes need not pair.
    std::string unquoted(line);
    const auto name = unquoted.find_first_of("'\"");
    if (name != std::string::npos) {
      const auto length = unquoted.find_last_of("'\"") + 1 - name;
      unquoted.replace(name, length, " name ");
    }
    Record record;
    split_fields(unquoted, {}, record.fields);
    const auto is_number = [&](size_t i) { return parse_number(record.text(i)).has_value(); };
    lines_.place().require(
        !is_number(0) || (!(is_number(2) && is_number(3)) && record.text(1) != "name"),
        "this is a bus record where a title must be; two title lines, which may "
        "be empty, follow the first line");
  }

  size_t bus(const Record& record, size_t i) const {
    // A minus sign marks the metered end.
    return case_.find_bus(std::abs(record.whole(i, "the bus number")), record.place);
  }

  Complex per_unit(const Record& record, size_t i, std::string_view real,
                   std::string_view imaginary) const {
    return Complex(record.number(i, real, 0), record.number(i + 1, imaginary, 0)) / case_.base_mva;
  }

  void add_load(const Record& record) {
    if (!record.in_service(2)) return;
    auto& loaded = case_.buses[bus(record, 0)];
    loaded.power += per_unit(record, 5, "PL", "QL");
    loaded.current += per_unit(record, 7, "IP", "IQ");
    loaded.shunt += per_unit(record, 9, "YP", "YQ");
    if (version_ >= 34 && record.whole(16, "DGENF", 0) == 1)
      loaded.power -= per_unit(record, 14, "DGENP", "DGENQ");
  }

  void add_generator(const Record& record) {
    const size_t mbase = version_ >= 35 ? 9 : 8;
    if (!record.in_service(mbase + 6)) return;
    const auto own = bus(record, 0);
    const auto kind = case_.buses[own].kind;
    if (kind == Bus::Kind::Load) {
      stranded_.push_back(record.text(0));
      return;
    }
    // PSS/E falls back to the generator's own bus where the other cannot be regulated.
    const auto remote = record.whole(7, "IREG", 0) == 0 ? own : bus(record, 7);
    const bool holds_remote =
        kind == Bus::Kind::Generator && case_.buses[remote].kind <= Bus::Kind::Generator;
    const double rating = record.number(mbase, "MBASE", case_.base_mva) / case_.base_mva;
    auto& generator = case_.generators.emplace_back(Generator{
        .bus = own,
        .id = record.text(1, "1"),
        .power = per_unit(record, 2, "PG", "QG"),
        .q_min = record.limit(5, "QB", -9999) / case_.base_mva,
        .q_max = record.limit(4, "QT", 9999) / case_.base_mva,
        .held_bus = holds_remote ? remote : own,
        .set_point = record.number(6, "VS", 1),
        .share = record.number(mbase + 7, "RMPCT", 100),
        .rating = rating,
        .source_impedance =
            Complex(record.number(mbase + 1, "ZR", 0), record.number(mbase + 2, "ZX", 1)) / rating,
        .step_up_impedance =
            Complex(record.number(mbase + 3, "RT", 0), record.number(mbase + 4, "XT", 0)) / rating,
        .step_up_ratio = record.number(mbase + 5, "GTAP", 1),
        .place = record.place});
    apply_power_factor(record, generator);
  }

  /// WMOD 2 takes the reactive limits from a power factor, and 3 the reactive power itself.
  void apply_power_factor(const Record& record, Generator& generator) const {
    const size_t wmod = version_ >= 35 ? 28 : 26;
    const auto mode = record.code(wmod, "WMOD", 0, 3, 0);
    if (mode < 2) return;
    const double factor = record.number(wmod + 1, "WPF", 1);
    record.place.require(factor != 0 && std::abs(factor) <= 1, "WPF must be a power factor, got {}",
                         factor);
    const double reactive = generator.power.real() * std::tan(std::acos(factor));
    generator.q_max = std::abs(reactive);
    generator.q_min = -generator.q_max;
    if (mode == 2) return;
    generator.power.imag(reactive);
    generator.held_bus.reset();
  }

  Branch& add_series(const Record& record, Complex impedance) {
    auto& branch = case_.branches.emplace_back(std::vector{bus(record, 0), bus(record, 1)},
                                               record.text(2, "1"));
    record.place.require(branch.buses[0] != branch.buses[1],
                         "a branch must join two different buses");
    branch.join(0, 1, case_.series_admittance(impedance, record.place));
    return branch;
  }

  void add_line(const Record& record) {
    const size_t shunts = version_ >= 34 ? 19 : 9;
    if (!record.in_service(shunts + 4)) return;
    auto& line = add_series(record, {record.number(3, "R", 0), record.number(4, "X")});
    const double charging = record.number(5, "B", 0) / 2;
    line.ground(0, {record.number(shunts, "GI", 0), record.number(shunts + 1, "BI", 0) + charging});
    line.ground(
        1, {record.number(shunts + 2, "GJ", 0), record.number(shunts + 3, "BJ", 0) + charging});
  }

  void add_switch(const Record& record) {
    // Status 2 is stuck closed.
    if (record.code(16, "the status", 0, 2, 1) != 0)
      add_series(record, {0, record.number(3, "X", 1e-4)});
  }

  void add_switched_shunt(const Record& record) {
    if (version_ >= 32 && !record.in_service(version_ >= 35 ? 4 : 3)) return;
    const size_t binit = version_ >= 35 ? 11 : (version_ >= 32 ? 9 : 7);
    case_.buses[bus(record, 0)].shunt +=
        Complex(0, record.number(binit, "BINIT", 0) / case_.base_mva);
  }

  /// Its nodes, switches and terminals. With every switch closed, it is the buses already read.
  void check_substation() {
    section("substation node", [](const Record& node) {
      node.place.require(
          node.in_service(3),
          "a substation node out of service is not supported; save the case in bus-branch form");
    });
    section("substation switch", [](const Record& device) {
      device.place.require(
          device.whole(5, "the status", 1) != 0,
          "an open switch in a substation is not supported; save the case in bus-branch form");
    });
    section("substation terminal", [](const Record&) {});
  }

  void read_other_equipment() {
    const auto ignore = [](const Record&) {};
    const auto must_be_off = [&](std::string_view name, size_t mode, double fallback,
                                 const auto& further_lines) {
      section(name, [&](const Record& record) {
        record.place.require(record.whole(mode, "the mode", fallback) == 0,
                             "this {} is in service and would change the power flow, but is not "
                             "supported; replace it by loads or generators",
                             name);
        skip(further_lines(record));
      });
    };
    const auto always = [](int64_t count) { return [count](const Record&) { return count; }; };
    section("area", ignore);
    must_be_off("two-terminal DC line", 1, 0, always(2));
    must_be_off("VSC DC line", 1, 1, always(2));
    section("impedance correction", ignore);
    must_be_off("multi-terminal DC line", 4, 0, [](const Record& record) {
      return record.whole(1, "NCONV") + record.whole(2, "NDCBS") + record.whole(3, "NDCLN");
    });
    for (const auto* name : {"multi-section line", "zone", "inter-area transfer", "owner"})
      section(name, ignore);
    must_be_off("FACTS device", 3, 1, always(0));
    section("switched shunt", [&](const Record& record) { add_switched_shunt(record); });
    section("GNE device",
            [](const Record& record) { record.place.fail("GNE devices are not supported"); });
    must_be_off("induction machine", 2, 1, always(0));
    if (version_ >= 34) section("substation", [&](const Record&) { check_substation(); });
    while (const auto record = next_record())
      record->place.require(is_terminator(*record),
                            "data follow the last section of RAW version {}", version_);
  }

  Lines lines_;
  Case case_;
  int64_t version_ = 0;
  std::optional<Record> ahead_;
  bool quit_ = false;
  std::vector<std::string> stranded_;
};

}  // namespace

Case read_raw(const std::filesystem::path& file) { return RawReader(file).read(); }

}  // namespace odeon::grid
