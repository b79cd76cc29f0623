#include "odeon/core/compile/look_up.h"

#include <algorithm>

#include "odeon/core/compile/tracer.h"

namespace odeon {
namespace {

Tensor looked_up(compile::Op op, std::span<const double> list, const Tensor& x) {
  if (auto* tracer = compile::Tracer::active()) return tracer->look_up(op, list, x);
  return compile::operation(op).tensor(x.detach(), to_tensor(list).to(x.device()), {});
}

}  // namespace

Tensor locate(std::span<const double> list, const Tensor& x) {
  return looked_up(compile::Op::Locate, list, x);
}

Tensor entry_of(std::span<const double> list, const Tensor& position) {
  return looked_up(compile::Op::Entry, list, position);
}

}  // namespace odeon
