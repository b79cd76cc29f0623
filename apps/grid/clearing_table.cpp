#include "odeon/apps/grid/clearing_table.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "odeon/core/files.h"
#include "odeon/physics/grid/record.h"

namespace odeon::grid {
namespace {

constexpr std::array<std::string_view, 5> kStatusNames{
    "unstable_at_once", "critical", "solver_failure", "stable_throughout", "islanded"};

}  // namespace

std::string_view name_of(Clearing::Status status) {
  return kStatusNames.at(static_cast<size_t>(status));
}

ClearingTable::ClearingTable(const Screen& screen, std::filesystem::path file)
    : screen_(screen), file_(std::move(file)) {
  std::ifstream earlier(file_);
  for (std::string line; std::getline(earlier, line);) {
    const auto last = line.rfind(',');
    const auto* status = std::ranges::find(kStatusNames, std::string_view(line).substr(last + 1));
    if (status == kStatusNames.end() || std::ranges::count(line, ',') < 2) continue;
    const auto before = line.rfind(',', last - 1);
    known_[line.substr(0, before)] = {
        static_cast<Clearing::Status>(status - kStatusNames.begin()),
        parse_number(line.substr(before + 1, last - before - 1)).value_or(NAN)};
  }
  std::vector<size_t> done;
  for (size_t i = 0; i < screen.entries.size(); ++i) {
    if (has(i)) done.push_back(i);
  }
  write(done);
  appended_.open(file_, std::ios::app);
}

std::string ClearingTable::row(size_t disturbance) const {
  const auto& [status, stable] = (*this)[disturbance];
  return fmt::format("{},{},{}\n", screen_.entries[disturbance].cells,
                     std::isnan(stable) ? "" : fmt::format("{:.12g}", stable), name_of(status));
}

void ClearingTable::write(const std::vector<size_t>& disturbances) const {
  auto text = screen_.header + ",stable_s,status\n";
  for (const auto disturbance : disturbances) text += row(disturbance);
  write_file(file_, text);
}

void ClearingTable::add(size_t disturbance, const Clearing& clearing) {
  known_[screen_.entries[disturbance].cells] = clearing;
  if (!(appended_ << row(disturbance) << std::flush))
    throw std::system_error(errno, std::generic_category(), file_.string() + ": cannot be written");
}

std::vector<size_t> ClearingTable::rank() {
  appended_.close();
  std::vector<size_t> order(screen_.entries.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](size_t disturbance) {
    const auto& [status, stable] = (*this)[disturbance];
    return std::pair(status, status == Clearing::Status::Critical ? stable : 0);
  });
  write(order);
  return order;
}

}  // namespace odeon::grid
