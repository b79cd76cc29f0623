#pragma once

#include <complex>
#include <cstdint>
#include <filesystem>
#include <map>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/error.h"

/// Power systems as their files describe them. Everything is per unit on the system's base.
namespace odeon::grid {

using Complex = std::complex<double>;

constexpr double kDegree = std::numbers::pi / 180;
constexpr uintmax_t kLargestCaseFile = 512 << 20;
constexpr size_t kMostBuses = 500'000;

struct Bus {
  /// Numbered as in both file formats.
  enum class Kind : uint8_t { Load = 1, Generator, Slack, Isolated };

  int64_t number = 0;
  Kind kind = Kind::Load;
  double base_kv = 0;
  Complex voltage = 1;  ///< As stored in the file; the power flow starts there.
  Complex power;        ///< Loads draw `power + current |V|`.
  Complex current;
  Complex shunt;  ///< An admittance to ground.
  Place place;
};

/// A generator in service.
struct Generator {
  size_t bus = 0;
  std::string id;
  Complex power;
  double q_min = 0;
  double q_max = 0;
  std::optional<size_t> held_bus;  ///< Whose voltage it holds; none for a fixed reactive power.
  double set_point = 1;
  double share = 100;  ///< Its plant's weight, where several plants hold one bus.
  double rating = 1;   ///< Its own base over the system's.
  Complex source_impedance;
  Complex step_up_impedance;  ///< Of a transformer that the power flow does not see.
  double step_up_ratio = 1;
  Place place;
};

/// A line, switch or transformer in service, as the admittance matrix of its two or three ends.
struct Branch {
  std::vector<size_t> buses;
  std::string circuit;
  std::vector<Complex> admittance;  ///< Row by row.
  std::vector<double> shifts;  ///< By how much the ideal transformer at each end turns its angle.

  Branch(std::vector<size_t> its_buses, std::string its_circuit);
  /// Joins ends `i` and `j` by `series`, between ideal transformers of these ratios to 1.
  void join(size_t i, size_t j, Complex series, Complex ratio_i = 1, Complex ratio_j = 1);
  void ground(size_t i, Complex shunt) { admittance[i * (buses.size() + 1)] += shunt; }
};

/// One end of a DC line.
struct DcTerminal {
  size_t bus = 0;
  Complex drawn;                     ///< From the bus.
  std::optional<Generator> control;  ///< If it holds a voltage, with reactive power beyond that.
};

class Case {
 public:
  /// Which generator bus becomes the slack of an island that needs one.
  enum class NewSlack : uint8_t { Largest, First };

  double base_mva = 100;
  double frequency = 60;
  bool has_reactive_limits = false;  ///< Whether they apply by default, as they do in PSS/E.
  std::vector<Bus> buses;
  std::vector<Generator> generators;
  std::vector<Branch> branches;
  /// The DC terminals that hold a voltage, until `read_case` has made loads of them.
  std::vector<Generator> converters;
  std::vector<std::string> notes;  ///< What was reduced or left out.
  Place place;

  void add_bus(int64_t number, int64_t kind, double base_kv, double magnitude, double degrees,
               const Place& at);
  /// Adds the terminals to the loads, unless one is at a bus of type 4.
  void add_dc_line(const std::string& name, const std::vector<DcTerminal>& terminals);
  /// The position of a bus in `buses`.
  size_t find_bus(int64_t number, const Place& at) const;
  /// The position of the branch that ends at these two bus numbers.
  size_t find_branch(int64_t from, int64_t to, const std::string& circuit, const Place& at) const;
  /// `1 / impedance`. A tie without impedance gets a tiny one, and a note.
  Complex series_admittance(Complex impedance, const Place& at);

  /// For each bus, the first bus that it is connected with, once a branch is opened.
  std::vector<size_t> islands(std::optional<size_t> opened = {}) const;
  /// Ends the reading: finds each island's slack, drops buses that nothing supplies, and checks
  /// what remains.
  void finish(NewSlack choice = NewSlack::Largest);

 private:
  void check_generators(const std::vector<size_t>& island) const;
  void replace_slacks(const std::vector<size_t>& island, NewSlack choice);
  void keep_buses(const std::vector<bool>& kept);

  std::map<int64_t, size_t> positions_;
  int64_t ties_ = 0;
  std::vector<std::string> dc_lines_;  ///< As the note describes them.
  std::vector<size_t> dc_buses_;
};

/// Reads MATPOWER from a `.m` file, and PSS/E RAW from any other. Throws InputError, with the line,
/// for what is malformed and for equipment that would change the power flow and is not supported.
Case read_case(const std::filesystem::path& file);

/// A few of `names`, and how many more there are.
std::string some_of(const std::vector<std::string>& names);

}  // namespace odeon::grid
