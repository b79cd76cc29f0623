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
  Complex voltage = 1;  ///< Where the power flow starts.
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

  Branch(std::vector<size_t> its_buses, std::string its_circuit);
  /// Joins ends `i` and `j` by `series`, between ideal transformers of these ratios to 1.
  void join(size_t i, size_t j, Complex series, Complex ratio_i = 1, Complex ratio_j = 1);
  void ground(size_t i, Complex shunt) { admittance[i * (buses.size() + 1)] += shunt; }
};

class Case {
 public:
  double base_mva = 100;
  double frequency = 60;
  std::vector<Bus> buses;
  std::vector<Generator> generators;
  std::vector<Branch> branches;
  std::vector<std::string> notes;  ///< What was reduced or left out.
  Place place;

  void add_bus(int64_t number, int64_t kind, double base_kv, double magnitude, double degrees,
               const Place& at);
  /// The position of a bus in `buses`.
  size_t find_bus(int64_t number, const Place& at) const;
  /// The position of the branch that ends at these two bus numbers.
  size_t find_branch(int64_t from, int64_t to, const std::string& circuit, const Place& at) const;
  /// `1 / impedance`. A tie without impedance gets a tiny one, and a note.
  Complex series_admittance(Complex impedance, const Place& at);

  /// For each bus, the first bus that it is connected with, once a branch is opened.
  std::vector<size_t> islands(std::optional<size_t> opened = {}) const;
  /// Ends the reading: drops buses that nothing supplies, and checks what remains.
  void finish();

 private:
  void keep_buses(const std::vector<bool>& kept);

  std::map<int64_t, size_t> positions_;
  int64_t ties_ = 0;
};

/// Reads MATPOWER from a `.m` file, and PSS/E RAW from any other. Throws InputError, with the line,
/// for what is malformed and for equipment that would change the power flow and is not supported.
Case read_case(const std::filesystem::path& file);

/// A few of `names`, and how many more there are.
std::string some_of(const std::vector<std::string>& names);

}  // namespace odeon::grid
