#include "odeon/core/compile/ports.h"

#include <map>

namespace odeon {

Tensor Ports::join(std::initializer_list<std::pair<Port, Tensor>> values) const {
  std::map<int64_t, Tensor> by_offset;
  for (const auto& [port, value] : values) {
    if (port.size > 0) by_offset[port.offset] = value.to(at::kDouble).expand({-1, port.size});
  }
  std::vector<Tensor> parts;
  for (const auto& [offset, value] : by_offset) parts.push_back(value);
  auto joined = at::cat(parts, 1);
  TORCH_INTERNAL_ASSERT(joined.size(1) == columns_, "a port was given no value");
  return joined;
}

}  // namespace odeon
