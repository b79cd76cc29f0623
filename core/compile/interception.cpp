#include "odeon/core/compile/interception.h"

#include <torch/library.h>

#include <utility>

namespace odeon::compile {
namespace {

// The one mode key that LibTorch leaves free. It ranks above autograd.
constexpr auto kTracingKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

thread_local const Interception::Handler* present_handler = nullptr;

void intercept_operator(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  // Torch's own threads inherit the key, but not the handler.
  TORCH_CHECK(present_handler != nullptr, "it computes on another thread");
  (*present_handler)(op, *stack);
}

}  // namespace

TORCH_LIBRARY_IMPL(_, TESTING_ONLY_GenericMode, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&intercept_operator>());
}

Interception::Interception(Handler handler)
    : handler_(std::move(handler)),
      previous_(std::exchange(present_handler, &handler_)),
      key_(kTracingKey) {}

Interception::~Interception() { present_handler = previous_; }

bool Interception::is_active() { return present_handler != nullptr; }

NoInterception::NoInterception() : key_(kTracingKey) {}

std::string_view short_name(const c10::OperatorHandle& op) {
  const std::string_view name = op.operator_name().name;
  return name.starts_with("aten::") ? name.substr(6) : name;
}

bool run_as_other_operators(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  constexpr auto kComposite = c10::DispatchKey::CompositeImplicitAutograd;
  if (!op.hasKernelForDispatchKey(kComposite)) return false;
  op.callBoxedForDispatchKey(kComposite, stack);
  return true;
}

c10::IValue map_tensors(const c10::IValue& value,
                        const std::function<Tensor(const Tensor&)>& function) {
  if (value.isTensor() && value.toTensor().defined()) return function(value.toTensor());
  if (!value.isTensorList()) return value;
  std::vector<Tensor> mapped;
  for (const auto& tensor : value.toTensorVector()) mapped.push_back(function(tensor));
  return mapped;
}

Tensor unreadable(Tensor tensor) {
  tensor.storage().unsafeGetStorageImpl()->release_data_and_set_meta_custom_data_ptr_error_msg_(
      "it reads a tensor's memory");
  return tensor;
}

}  // namespace odeon::compile
