#include "odeon/core/compile/eager/placement.h"

#include <torch/csrc/autograd/graph_task.h>
#include <torch/library.h>

#include <algorithm>

#include "odeon/core/compile/eager/finite_slopes.h"

namespace odeon {
namespace {

thread_local Placement* running_placement = nullptr;
thread_local int running_pass = -1;  ///< The reverse pass that it was made in, if any.

void place_operator(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  if (FiniteSlopes::intercept(op, *stack)) return;
  const c10::impl::ExcludeDispatchKeyGuard once(kInterceptionKey);
  // Autograd inherits the key, but its reverse passes follow the copies that it has recorded.
  if (running_placement != nullptr &&
      running_pass == torch::autograd::get_current_graph_task_id()) {
    running_placement->intercept(op, *stack);
  } else {
    op.callBoxed(*stack);
  }
}

bool any_tensor(std::span<const c10::IValue> values, const auto& test) {
  return std::ranges::any_of(values, [&](const c10::IValue& value) -> bool {
    if (value.isTensor()) return value.toTensor().defined() && test(value.toTensor());
    return value.isList() && any_tensor(value.toListRef(), test);
  });
}

/// The tensor that an operator changes in place, if there is one.
const Tensor* written_by(const c10::OperatorHandle& op, Placement::Arguments arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto* alias = op.schema().arguments()[i].alias_info();
    if (alias != nullptr && alias->isWrite() && arguments[i].isTensor())
      return &arguments[i].toTensor();
  }
  return nullptr;
}

}  // namespace

TORCH_LIBRARY_IMPL(_, TESTING_ONLY_GenericWrapper, placing) {
  placing.fallback(torch::CppFunction::makeFromBoxedFunction<&place_operator>());
}

void replace_tensors(std::span<c10::IValue> values,
                     const std::function<Tensor(const Tensor&)>& replacement) {
  for (auto& value : values) {
    if (value.isTensor() && value.toTensor().defined()) {
      value = replacement(value.toTensor());
    } else if (value.isTensorList() || value.isOptionalTensorList()) {
      auto items = value.toListRef().vec();
      replace_tensors(items, replacement);
      c10::impl::GenericList list(value.toList().elementType());
      for (auto& item : items) list.push_back(std::move(item));
      value = list;
    }
  }
}

Placement::Placement(at::Device device, Precision precision, Observer observer)
    : device_(device), precision_(precision), observer_(std::move(observer)) {
  if (running_placement != nullptr) return;
  running_placement = this;
  running_pass = torch::autograd::get_current_graph_task_id();
  intercepting_.emplace(kInterceptionKey);
}

Placement::~Placement() {
  if (running_placement == this) running_placement = nullptr;
}

void Placement::intercept(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  const auto arguments = std::span(stack).last(op.schema().arguments().size());
  const auto call = [&] {
    // These name the device and the type that they mean.
    if (const auto& name = op.operator_name().name; name != "aten::to" && name != "aten::copy_") {
      bring_together(op, arguments);
      if (precision_ == Precision::Float32) match_precision(op, arguments);
    }
    op.callBoxed(stack);
    return std::span(stack).last(op.schema().returns().size());
  };
  if (observer_) {
    observer_(op, arguments, call);
  } else {
    call();
  }
}

void Placement::bring_together(const c10::OperatorHandle& op, Arguments arguments) {
  const auto is_here = [&](const Tensor& tensor) { return tensor.device() == device_; };
  if (!any_tensor(arguments, std::not_fn(is_here)) || !any_tensor(arguments, is_here)) return;
  const auto* written = written_by(op, arguments);
  const auto target = written != nullptr ? written->device() : device_;
  replace_tensors(arguments, [&](const Tensor& tensor) {
    if (tensor.device() == target || tensor.unsafeGetTensorImpl()->is_wrapped_number())
      return tensor;
    return target == device_ ? lasting_copy(tensor, tensor.scalar_type()) : tensor.to(target);
  });
}

void Placement::match_precision(const c10::OperatorHandle& op, Arguments arguments) {
  const auto is_single = [](const Tensor& x) { return x.scalar_type() == at::kFloat; };
  const auto is_double = [](const Tensor& x) { return x.scalar_type() == at::kDouble; };
  // torch::nn::Linear calls the last two.
  const auto& name = op.operator_name().name;
  const bool is_layer = name == "aten::linear" || name == "aten::addmm" || name == "aten::matmul";
  if (is_layer && arguments[0].toTensor().device() == device_) {
    replace_tensors(arguments, [&](const Tensor& x) {
      if (!is_double(x)) return x;
      const bool is_weight = x.requires_grad() && x.is_leaf();
      return is_weight ? lasting_copy(x, at::kFloat) : x.to(at::kFloat);
    });
    return;
  }
  // Elementwise operators promote by themselves, and most others refuse mixed types.
  if (op.hasTag(at::Tag::pointwise) || op.schema().is_mutable()) return;
  if (any_tensor(arguments, is_single) && any_tensor(arguments, is_double))
    replace_tensors(arguments,
                    [&](const Tensor& x) { return is_single(x) ? x.to(at::kDouble) : x; });
}

/// Constants and weights come back at every step, and are copied once.
Tensor Placement::lasting_copy(const Tensor& source, at::ScalarType type) {
  // The copy may be used again where gradients are recorded.
  const at::AutoGradMode recording(true);
  // Memory that is not pinned is read at once, so a GPU need not be waited for.
  const auto make_copy = [&] { return source.to(device_, type, !device_.is_cpu()); };
  if (source.is_inference()) return make_copy();
  if (copies_.size() > most_copies_) {
    std::erase_if(copies_, [](const auto& entry) { return entry.second.source.use_count() == 1; });
    most_copies_ = std::max(most_copies_, 2 * copies_.size());
  }
  auto& known = copies_[{source.unsafeGetTensorImpl(), type}];
  if (!known.copy.defined() || known.version != source._version())
    known = {source, source._version(), make_copy()};
  return known.copy;
}

}  // namespace odeon
