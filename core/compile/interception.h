#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <functional>
#include <string_view>

#include "odeon/core/tensor.h"

namespace odeon::compile {

/// While one exists, its handler gets every torch operator that this thread calls, before autograd
/// does. The handler replaces the arguments on the stack by the results.
class Interception {
 public:
  using Handler = std::function<void(const c10::OperatorHandle&, torch::jit::Stack&)>;

  explicit Interception(Handler handler);
  Interception(const Interception&) = delete;
  Interception& operator=(const Interception&) = delete;
  ~Interception();

  static bool is_active();

 private:
  Handler handler_;
  const Handler* previous_;
  c10::impl::IncludeDispatchKeyGuard key_;
};

/// While one exists, operators run as usual.
class NoInterception {
 public:
  NoInterception();

 private:
  c10::impl::ExcludeDispatchKeyGuard key_;
};

/// An operator's name without `aten::`.
std::string_view short_name(const c10::OperatorHandle& op);

/// Runs an operator that torch defines by others, which are intercepted in turn. False if it is
/// none of those.
bool run_as_other_operators(const c10::OperatorHandle& op, torch::jit::Stack& stack);

/// Applies `function` to a tensor, or to each of a list; anything else stays.
c10::IValue map_tensors(const c10::IValue& value,
                        const std::function<Tensor(const Tensor&)>& function);

/// Takes away a new tensor's memory, so that an attempt to read it throws.
Tensor unreadable(Tensor tensor);

}  // namespace odeon::compile
