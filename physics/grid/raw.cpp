#include "odeon/physics/grid/raw.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "odeon/physics/grid/raw_dc_line.h"
#include "odeon/physics/grid/raw_transformer.h"
#include "odeon/physics/grid/raw_version.h"

namespace odeon::grid {
namespace {

bool is_terminator(const Record& record) {
  return record.text(0) == "0" && !parse_number(record.text(1));
}

class RawReader {
 public:
  explicit RawReader(const std::filesystem::path& file) : lines_(file) {
    case_.place = {file.string()};
    case_.has_reactive_limits = true;
  }

  Case read() {
    read_header();
    const auto ignore = [](const Record&) {};
    section("bus", [&](const Record& record) { add_bus(record); });
    section("load", [&](const Record& record) { add_load(record); });
    if (version_ >= 31) {
      section("fixed shunt", [&](const Record& record) {
        if (record.in_service(2))
          case_.buses[bus(record, 0)].shunt += per_unit(record, 3, "GL", "BL");
      });
    }
    if (version_ >= 36) {
      section("voltage droop control", [&](const Record& record) {
        if (record.in_service(1)) droops_.insert(record.text(0));
      });
    }
    section("generator", [&](const Record& record) { add_generator(record); });
    if (version_ >= 36) section("switching device rating set", ignore);
    section("branch", [&](const Record& record) { add_line(record); });
    if (version_ >= 34)
      section("switching device", [&](const Record& record) { add_switch(record); });
    // Transformers wait for their correction tables, which come later.
    std::vector<std::vector<Record>> transformers;
    section("transformer", [&](const Record& record) {
      transformers.push_back(with_further(record, record.whole(2, "K", 0) == 0 ? 3 : 4));
    });
    section("area", ignore);
    read_dc_lines_and_tables();
    for (const auto& records : transformers) add_transformer(records, version_, tables_, case_);
    read_other_equipment();
    if (!drooping_.empty())
      case_.notes.push_back("generators with a voltage droop keep the file's reactive power: " +
                            some_of(drooping_));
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

  /// The lines of a record that has `count` more after its first.
  std::vector<Record> with_further(const Record& first, int64_t count) {
    std::vector records{first};
    for (int64_t i = 0; i < count; ++i) records.push_back(continuation());
    return records;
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
    const bool names_version = header->whole(2, "the RAW version", 0) != 0;
    version_ = names_version ? header->code(2, "the RAW version", 30, 36, 0) : 33;
    case_.base_mva = header->number(1, "SBASE", 100);
    if (const double frequency = header->number(5, "BASFRQ", 0); frequency != 0)
      case_.frequency = frequency;
    read_title();
    read_title();
    ahead_ = next_record();
    const auto is_solver_setting = [](const Record& record) {
      return std::isalpha(static_cast<unsigned char>(record.text(0)[0])) != 0;
    };
    if (ahead_ && (!names_version || version_ == 30)) {
      at.require(names_version || !is_solver_setting(*ahead_),
                 "names no RAW version, but has the system-wide data of versions 34 to 36; add "
                 "the version as the third field");
      guess_version(*ahead_, names_version);
    }
    if (version_ >= 34 && ahead_ && (is_terminator(*ahead_) || is_solver_setting(*ahead_))) {
      section("system-wide", [&](const Record& record) {
        record.place.require(is_solver_setting(record),
                             "a line '0' must close the system-wide data");
      });
    }
  }

  void guess_version(const Record& first_bus, bool names_version) {
    const auto version = version_of_bus(first_bus, version_);
    is_guess_ = !names_version || version != version_;
    version_ = version;
    if (!is_guess_) return;
    case_.notes.push_back(
        fmt::format("the file names {}, and was read as version {}, whose layout its buses have",
                    names_version ? "RAW version 30" : "no RAW version", version_));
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

  void add_bus(const Record& record) {
    const size_t magnitude = version_ >= 31 ? 7 : 8;
    case_.add_bus(record.whole(0, "the bus number"), record.whole(3, "IDE", 1),
                  record.number(2, "BASKV", 0), record.number(magnitude, "VM", 1),
                  record.number(magnitude + 1, "VA", 0), record.place);
    if (version_ == 30) case_.buses.back().shunt = per_unit(record, 4, "GL", "BL");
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
    if (kind != Bus::Kind::Slack && !record.text(30).empty() && droops_.contains(record.text(30))) {
      generator.held_bus.reset();
      drooping_.push_back(fmt::format("{}_{}", case_.buses[own].number, excerpt(generator.id)));
    }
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
    record.place.require(!is_guess_ || !is_decimal(record, shunts + 4),
                         "this branch has no status in field {}; the file may be older than RAW "
                         "version 30",
                         shunts + 5);
    if (!record.in_service(shunts + 4)) return;
    // Some programs leave the bypass out, and write the metered end and the length in its place.
    const bool has_bypass = version_ >= 36 && !is_decimal(record, 25);
    record.place.require(!has_bypass || record.whole(24, "BP", 0) == 0,
                         "a bypassed branch is not supported; give it its impedance when "
                         "bypassed, and set BP to 0");
    auto& line = add_series(record, {record.number(3, "R", 0), record.number(4, "X")});
    const double charging = record.number(5, "B", 0) / 2;
    line.ground(0, {record.number(shunts, "GI", 0), record.number(shunts + 1, "BI", 0) + charging});
    line.ground(
        1, {record.number(shunts + 2, "GJ", 0), record.number(shunts + 3, "BJ", 0) + charging});
  }

  void add_switch(const Record& record) {
    // Status 2 is stuck closed.
    if (record.code(version_ >= 36 ? 5 : 16, "the status", 0, 2, 1) != 0)
      add_series(record, {0, record.number(3, "X", 1e-4)});
  }

  void add_switched_shunt(const Record& record) {
    // Versions 29 to 33 differ here although their buses do not, so a guess is made again.
    auto version = version_;
    if (is_guess_ && version == 33 && (is_decimal(record, 2) || is_decimal(record, 3)))
      version = 31;
    if (version >= 32 && !record.in_service(version >= 35 ? 4 : 3)) return;
    size_t binit = version >= 35 ? 11 : (version >= 32 ? 9 : 7);
    if (version == 30 && !parse_number(record.text(5)) && parse_number(record.text(6))) binit = 6;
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

  /// From version 34 a table goes on over lines of whole points, where a new one has its number
  /// too.
  void add_table(Record table) {
    while (version_ >= 34 && (ahead_ = next_record()) && ahead_->fields.size() % 3 == 0) {
      table.fields.insert(table.fields.end(), ahead_->fields.begin(), ahead_->fields.end());
      ahead_.reset();
    }
    const auto number = table.whole(0, "the table's number");
    table.place.require(tables_.try_emplace(number, table, version_).second,
                        "impedance correction table {} is defined twice", number);
  }

  void read_dc_lines_and_tables() {
    section("two-terminal DC line", [&](const Record& record) {
      const auto records = with_further(record, 2);
      if (record.code(1, "MDC", 0, 2, 0) != 0) add_two_terminal_line(records, version_, case_);
    });
    section("VSC DC line", [&](const Record& record) {
      const auto records = with_further(record, 2);
      if (record.in_service(1)) add_vsc_line(records, version_, case_);
    });
    if (version_ == 30)
      section("switched shunt", [&](const Record& record) { add_switched_shunt(record); });
    section("impedance correction", [&](const Record& record) { add_table(record); });
    section("multi-terminal DC line", [&](const Record& record) {
      const auto count = [&](size_t i, std::string_view name) {
        return record.code(i, name, 0, kMostDcRecords, 0);
      };
      const auto records =
          with_further(record, count(1, "NCONV") + count(2, "NDCBS") + count(3, "NDCLN"));
      if (record.code(4, "MDC", 0, 2, 0) != 0) add_multi_terminal_line(records, version_, case_);
    });
  }

  void read_other_equipment() {
    const auto ignore = [](const Record&) {};
    const auto must_be_off = [&](std::string_view name, size_t mode) {
      section(name, [&](const Record& record) {
        record.place.require(record.whole(mode, "the mode", 1) == 0,
                             "this {} is in service and would change the power flow, but is not "
                             "supported; replace it by loads or generators",
                             name);
      });
    };
    for (const auto* name : {"multi-section line", "zone", "inter-area transfer", "owner"})
      section(name, ignore);
    must_be_off("FACTS device", 3);
    if (version_ >= 31) {
      section("switched shunt", [&](const Record& record) { add_switched_shunt(record); });
      section("GNE device",
              [](const Record& record) { record.place.fail("GNE devices are not supported"); });
      must_be_off("induction machine", 2);
    }
    if (version_ >= 36) {
      for (const auto* name : {"load type", "interface", "interface element"})
        section(name, ignore);
    }
    if (version_ >= 34) section("substation", [&](const Record&) { check_substation(); });
    while (const auto record = next_record())
      record->place.require(is_terminator(*record),
                            "data follow the last section of RAW version {}", version_);
  }

  Lines lines_;
  Case case_;
  int64_t version_ = 0;
  bool is_guess_ = false;  ///< Whether the version is taken from the layout.
  std::optional<Record> ahead_;
  bool quit_ = false;
  std::vector<std::string> stranded_;
  CorrectionTables tables_;
  std::set<std::string> droops_;  ///< The names of the voltage droop controls in service.
  std::vector<std::string> drooping_;
};

}  // namespace

Case read_raw(const std::filesystem::path& file) { return RawReader(file).read(); }

}  // namespace odeon::grid
