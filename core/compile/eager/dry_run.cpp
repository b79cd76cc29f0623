#include "odeon/core/compile/eager/dry_run.h"

#include <algorithm>
#include <unordered_map>

#include "odeon/core/compile/eager/placement.h"
#include "odeon/core/compile/tracer.h"

namespace odeon::compile {

DryRun dry_run(at::Device device, const std::vector<Tensor>& weights,
               const std::function<void()>& function) {
  struct Hidden {
    Tensor stand_in;  ///< Held so that its address stays its own.
    Tensor tensor;
  };
  std::unordered_map<const c10::TensorImpl*, Hidden> hidden;
  DryRun found;
  const auto reveal = [&](const Tensor& given) {
    if (const auto entry = hidden.find(given.unsafeGetTensorImpl()); entry != hidden.end())
      return entry->second.tensor;
    const auto is_given = [&](const Tensor& weight) { return weight.is_same(given); };
    if (given.requires_grad() && std::ranges::none_of(weights, is_given))
      found.can_be_repeated = false;
    return given;
  };
  const auto hide = [&](const Tensor& result) {
    if (result.is_cpu()) return result;
    auto stand_in =
        unreadable(at::empty_strided(result.sizes(), result.strides(), result.options()));
    hidden[stand_in.unsafeGetTensorImpl()] = {stand_in, result};
    return stand_in;
  };
  const auto observe = [&](const c10::OperatorHandle& op, Placement::Arguments arguments,
                           const std::function<Placement::Arguments()>& call) {
    if (op.hasTag(at::Tag::nondeterministic_seeded)) found.can_be_repeated = false;
    replace_tensors(arguments, reveal);
    replace_tensors(call(), hide);
  };
  try {
    const at::NoGradGuard no_gradients;
    const Placement placement(device, Precision::Float64, observe);
    function();
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error& error) {
    found.obstacle = error.what_without_backtrace();
  }
  return found;
}

}  // namespace odeon::compile
