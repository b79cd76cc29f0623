#include "odeon/core/team.h"

namespace odeon {

Tensor Team::own_rows(const Tensor& all) const {
  const auto [first, end] = share(all.size(0));
  return all.slice(0, first, end);
}

Tensor Team::sum(const Tensor& values) const {
  if (size == 1) return values;
  auto total = values.cpu().clone(at::MemoryFormat::Contiguous);
  add_up({total.data_ptr<double>(), static_cast<size_t>(total.numel())});
  return total.to(values.device());
}

double Team::sum(double value) const {
  if (size > 1) add_up({&value, 1});
  return value;
}

Tensor Team::join(const Tensor& rows) const {
  if (size == 1) return rows;
  const auto counts = at::zeros({size}, at::kDouble);
  counts[rank].fill_(rows.size(0));
  const auto ends = sum(counts).cumsum(0).to(at::kLong);
  auto shape = rows.sizes().vec();
  shape[0] = ends[-1].item<int64_t>();
  const auto all = at::zeros(shape, at::kDouble);
  all.narrow(0, ends[rank].item<int64_t>() - rows.size(0), rows.size(0)).copy_(rows);
  return sum(all).to(rows.device());
}

std::string Team::join(const std::string& text) const {
  const auto letters =
      to_vector(join(to_tensor(std::vector<double>(text.begin(), text.end()), {std::ssize(text)})));
  return {letters.begin(), letters.end()};
}

}  // namespace odeon
