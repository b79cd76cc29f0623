#include "odeon/physics/grid/raw_dc_line.h"

#include <Eigen/LU>
#include <algorithm>
#include <array>
#include <span>
#include <utility>

// The DC side is in kV, kA, ohms and MW.
namespace odeon::grid {
namespace {

constexpr double kKilo = 1e3;
constexpr int kMostDcSweeps = 200;
constexpr double kDcTolerance = 1e-10;
constexpr double kLeastDcResistance = 1e-4;

size_t converter_bus(const Record& converter, const Case& grid) {
  return grid.find_bus(std::abs(converter.whole(0, "the converter's bus")), converter.place);
}

/// A line-commutated converter at a DC voltage and current, the current positive for a rectifier.
/// The equations are those of Kimbark, Direct Current Transmission (1971), chapter 3. A
/// commutating capacitor's reactance is only taken off the transformer's, which is approximate.
DcTerminal commutated_terminal(const Record& converter, double voltage, double current,
                               double capacitor, const Case& grid) {
  const auto& at = converter.place;
  const auto bus = converter_bus(converter, grid);
  if (current == 0) return {.bus = bus};
  const auto bridges = static_cast<double>(converter.whole(1, "the number of bridges"));
  const double resistance = converter.number(4, "RC", 0);
  const double reactance = std::max(converter.number(5, "XC", 0) - capacitor, 0.0);
  const double valve_kv = converter.number(6, "EBAS") * converter.number(7, "TR", 1);
  const double tap = converter.number(8, "TAP", 1);
  at.require(bridges > 0 && valve_kv > 0 && tap > 0,
             "a converter's bridges, EBAS, TR and TAP must be positive");
  const double largest = converter.number(2, "the largest angle") * kDegree;
  const double smallest = converter.number(3, "the smallest angle") * kDegree;
  at.require(smallest >= 0 && smallest < 90 * kDegree,
             "a converter's smallest angle must be from 0 to below 90 degrees");

  // A bridge gives `ideal cos(angle) - drop`. Cases that PSS/E solved show that its resistance
  // lowers the voltage further at both ends, and takes no power.
  const double drop = 3 / std::numbers::pi * reactance * std::abs(current);
  const double needed = voltage / bridges + drop + 2 * resistance * std::abs(current);
  const auto angle_at = [&](double setting) {
    const double ideal =
        3 * std::numbers::sqrt2 / std::numbers::pi * std::abs(grid.buses[bus].voltage) * valve_kv;
    return std::acos(std::clamp(needed * setting / ideal, 0.0, 1.0));
  };
  // Taps move in steps, so a solved case can be up to one step outside the range.
  double angle = angle_at(tap);
  if (angle_at(tap + converter.number(11, "the tap's step", 0.00625)) > largest) {
    const double highest_tap = std::max(tap, converter.number(9, "the highest tap", 1.5));
    angle = std::max(largest, angle_at(highest_tap));
  }
  angle = std::max(angle, smallest);
  const double end_cosine = std::cos(angle) * (1 - 2 * drop / needed);
  at.require(needed > 0 && end_cosine > -1,
             "this converter cannot commutate {:.4g} kA at {:.4g} kV", std::abs(current), voltage);
  const double end = std::acos(end_cosine);
  const double overlap = end - angle;
  const double tangent = overlap < 1e-6 ? std::tan(angle)
                                        : (2 * overlap + std::sin(2 * angle) - std::sin(2 * end)) /
                                              (std::cos(2 * angle) - std::cos(2 * end));
  const double power = voltage * current;
  return {bus, Complex(power, std::abs(power) * tangent) / grid.base_mva};
}

/// The current at which `(voltage + resistance current) current` is `power`.
double current_for_power(double power, double voltage, double resistance, const Place& at) {
  const double discriminant = voltage * voltage + 4 * resistance * power;
  at.require(discriminant >= 0, "this DC line cannot carry {:g} MW at {:g} kV", power, voltage);
  return 2 * power / (voltage + std::sqrt(discriminant));
}

/// The DC buses and links of a multi-terminal line, with the ground as bus 0.
class DcNetwork {
 public:
  struct Converter {
    Eigen::VectorXd across;  ///< Gives its voltage from those of the buses.
    double order = 0;        ///< SETVL.
    bool holds_voltage = false;
    double voltage = 0;
    double current = 0;  ///< Positive for a rectifier.
  };

  DcNetwork(const std::vector<Record>& records, int64_t version)
      : head_(records[0]), size_(head_.code(2, "NDCBS", 1, kMostDcRecords, 0)) {
    const auto count = head_.code(1, "NCONV", 2, kMostDcRecords, 0);
    const auto all = std::span(records).subspan(1);
    const auto buses = all.subspan(count, size_);
    conductance_ = Eigen::MatrixXd::Zero(size_, size_);
    for (const auto& link : all.subspan(count + size_))
      connect(between(link, link.whole(0, "IDC"), std::abs(link.whole(1, "JDC"))),
              link.number(version >= 31 ? 4 : 3, "RDC"));
    for (const auto& bus : buses) {
      const auto number = bus.whole(0, "IDC");
      if (std::ranges::any_of(buses, [&](const Record& other) {
            return other.whole(1, "IB", 0) != 0 && other.whole(5, "IDC2", 0) == number;
          }))
        connect(between(bus, number, 0), bus.number(6, "RGRND", 0));
    }
    for (const auto& converter : all.first(count)) add_converter(converter, buses);
  }

  /// Takes the currents from the voltages and the voltages from the currents until they agree.
  std::vector<Converter> solve(bool orders_power) {
    // The further unknowns are the currents of the converters that hold a voltage.
    const auto size = size_ + std::ssize(converters_);
    Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(size, size);
    Eigen::VectorXd wanted = Eigen::VectorXd::Zero(size);
    matrix.topLeftCorner(size_, size_) = conductance_;
    for (auto row = size_; const auto& converter : converters_) {
      matrix.col(row).head(size_) = -converter.across;
      if (converter.holds_voltage) matrix.row(row).head(size_) = converter.across;
      matrix(row, row) = converter.holds_voltage ? 0 : 1;
      wanted[row++] = converter.holds_voltage ? converter.order : 0;
    }
    const Eigen::FullPivLU<Eigen::MatrixXd> factors(matrix);
    head_.place.require(
        factors.isInvertible(),
        "every DC bus of this line must be linked to the converter VCONV or VCONVN");
    for (int sweep = 0; sweep < kMostDcSweeps; ++sweep) {
      const Eigen::VectorXd found = factors.solve(wanted);
      bool settled = true;
      for (auto row = size_; auto& converter : converters_) {
        converter.voltage = converter.across.dot(found.head(size_));
        converter.current = found[row];
        if (!converter.holds_voltage) {
          const double next = converter.order / (orders_power ? converter.voltage : kKilo);
          settled = settled && std::abs(next - wanted[row]) < kDcTolerance;
          wanted[row] = next;
        }
        settled = settled && converter.voltage > 0;
        ++row;
      }
      if (settled) return converters_;
    }
    head_.place.fail("this DC line cannot carry what its converters order");
  }

 private:
  Eigen::VectorXd between(const Record& record, int64_t from, int64_t to) const {
    record.place.require(from >= 1 && from <= size_ && to >= 0 && to <= size_ && from != to,
                         "two different DC buses from 1 to {} are needed, got {} and {}", size_,
                         from, to);
    Eigen::VectorXd across = Eigen::VectorXd::Unit(size_, from - 1);
    if (to > 0) across[to - 1] = -1;
    return across;
  }

  void connect(const Eigen::VectorXd& across, double resistance) {
    conductance_ += across * across.transpose() / std::max(resistance, kLeastDcResistance);
  }

  void add_converter(const Record& converter, std::span<const Record> buses) {
    const auto number = converter.whole(0, "IB");
    const auto bus =
        std::ranges::find(buses, number, [](const Record& dc) { return dc.whole(1, "IB", 0); });
    converter.place.require(bus != buses.end(), "no DC bus has the converter at bus {}", number);
    const double pole = converter.whole(15, "CNVCOD", 1) < 0 ? -1 : 1;
    converters_.push_back(
        {.across = pole * between(*bus, bus->whole(0, "IDC"), bus->whole(5, "IDC2", 0)),
         .order = converter.number(12, "SETVL"),
         .holds_voltage =
             number == head_.whole(5, "VCONV") || number == head_.whole(7, "VCONVN", 0)});
  }

  const Record& head_;
  Eigen::Index size_;
  Eigen::MatrixXd conductance_;
  std::vector<Converter> converters_;
};

double vsc_loss(const Record& converter, double current) {
  const double kilowatts =
      converter.number(5, "ALOSS", 0) + converter.number(6, "BLOSS", 0) * std::abs(current) * kKilo;
  return std::max(kilowatts, converter.number(7, "MINLOSS", 0)) / kKilo;
}

/// A voltage source converter that draws `power` from its bus.
DcTerminal vsc_terminal(const Record& converter, double power, int64_t version, const Case& grid) {
  const auto bus = converter_bus(converter, grid);
  DcTerminal terminal{bus, power / grid.base_mva};
  const double setting = converter.number(4, "ACSET", 1);
  if (converter.code(2, "MODE", 1, 2, 1) == 2) {
    converter.place.require(setting != 0 && std::abs(setting) <= 1,
                            "ACSET must be a power factor, got {}", setting);
    terminal.drawn *= Complex(1, std::tan(std::acos(setting)));
    return terminal;
  }
  const double kv = std::abs(grid.buses[bus].voltage) * grid.buses[bus].base_kv;
  double room = INFINITY;
  for (const double rating : {converter.number(8, "SMAX", 0),
                              std::numbers::sqrt3 * kv * converter.number(9, "IMAX", 0) / kKilo}) {
    if (rating > 0)
      room = std::min(room, std::sqrt(std::max(rating * rating - power * power, 0.0)));
  }
  const auto named = converter.whole(13, "the regulated bus", 0);
  const auto remote = named == 0 ? bus : grid.find_bus(named, converter.place);
  terminal.control = Generator{
      .bus = bus,
      .q_min = std::clamp(converter.limit(12, "MINQ", -9999), -room, room) / grid.base_mva,
      .q_max = std::clamp(converter.limit(11, "MAXQ", 9999), -room, room) / grid.base_mva,
      .held_bus = grid.buses[remote].kind <= Bus::Kind::Generator ? remote : bus,
      .set_point = setting,
      .share = converter.number(version >= 35 ? 15 : 14, "RMPCT", 100),
      .place = converter.place};
  return terminal;
}

}  // namespace

void add_two_terminal_line(const std::vector<Record>& records, int64_t version, Case& grid) {
  const auto& head = records[0];
  const double resistance = head.number(2, "RDC");
  const double order = head.number(3, "SETVL");
  const double scheduled = head.number(4, "VSCHD");
  const double compounding = head.number(6, "RCOMP", 0);
  head.place.require(scheduled > 0 && resistance >= 0,
                     "a DC line's VSCHD must be positive, and its RDC not negative");
  // The inverter holds its voltage plus the drop over RCOMP at the schedule.
  const auto inverter_voltage = [&](double current) { return scheduled - compounding * current; };
  double current = std::abs(order) / kKilo;
  if (head.code(1, "MDC", 0, 2, 0) == 1) {
    // A negative order is the power at the inverter.
    current = current_for_power(std::abs(order), scheduled,
                                (order > 0 ? resistance : 0) - compounding, head.place);
    if (inverter_voltage(current) < head.number(5, "VCMOD", 0))
      current = std::abs(order) / scheduled;
  }
  const double voltage = inverter_voltage(current);
  head.place.require(voltage > 0, "this DC line has no voltage left at {:.4g} kA", current);
  const auto capacitor = [&](size_t end) {
    return records[end].number(version >= 35 ? 17 : 16, "XCAP", 0);
  };
  grid.add_dc_line(
      head.text(0),
      {commutated_terminal(records[1], voltage + resistance * current, current, capacitor(1), grid),
       commutated_terminal(records[2], voltage, -current, capacitor(2), grid)});
}

void add_multi_terminal_line(const std::vector<Record>& records, int64_t version, Case& grid) {
  std::vector<DcTerminal> terminals;
  const bool orders_power = records[0].code(4, "MDC", 0, 2, 0) == 1;
  for (const auto& converter : DcNetwork(records, version).solve(orders_power)) {
    terminals.push_back(commutated_terminal(records[1 + terminals.size()], converter.voltage,
                                            converter.current, 0, grid));
  }
  grid.add_dc_line(records[0].text(0), terminals);
}

void add_vsc_line(const std::vector<Record>& records, int64_t version, Case& grid) {
  const auto& head = records[0];
  const std::array types{records[1].code(1, "TYPE", 0, 2, 0), records[2].code(1, "TYPE", 0, 2, 0)};
  std::vector<DcTerminal> terminals;
  if (std::ranges::contains(types, 0)) {
    // A converter on its own carries no power, but still gives reactive power.
    for (size_t i = 0; i < 2; ++i) {
      if (types.at(i) != 0)
        terminals.push_back(
            vsc_terminal(records[1 + i], vsc_loss(records[1 + i], 0), version, grid));
    }
    if (!terminals.empty()) grid.add_dc_line(head.text(0), terminals);
    return;
  }
  head.place.require(types[0] != types[1],
                     "one converter of a VSC line must hold the DC voltage, with TYPE 1, and the "
                     "other the power, with TYPE 2");
  const auto& holding = records[types[0] == 1 ? 1 : 2];
  const auto& ordering = records[types[0] == 1 ? 2 : 1];
  const double voltage = holding.number(3, "DCSET");
  const double delivered = ordering.number(3, "DCSET");
  holding.place.require(voltage > 0, "DCSET must be a positive voltage, got {}", voltage);
  // The current runs to the converter that orders the power, whose loss depends on it.
  double current = 0;
  for (int sweep = 0;; ++sweep) {
    head.place.require(sweep < kMostDcSweeps, "this line's losses grow faster than its power");
    const double next = current_for_power(delivered + vsc_loss(ordering, current), voltage,
                                          -head.number(2, "RDC"), head.place);
    if (std::abs(next - std::exchange(current, next)) < kDcTolerance) break;
  }
  const double drawn = voltage * current + vsc_loss(holding, current);
  grid.add_dc_line(head.text(0), {vsc_terminal(holding, drawn, version, grid),
                                  vsc_terminal(ordering, -delivered, version, grid)});
}

}  // namespace odeon::grid
