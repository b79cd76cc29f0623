#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>

namespace odeon {

/// While it lives, autograd on this thread follows the convention of the kernels: where a function
/// has an infinite slope or value, as sqrt and log have at 0, its derivatives of every order are 0.
/// Values do not change. Without it, one such element makes a whole gradient NaN, even if nothing
/// moves that element.
///
/// It does nothing unless gradients are being recorded.
class FiniteSlopes {
 public:
  FiniteSlopes();
  FiniteSlopes(const FiniteSlopes&) = delete;
  FiniteSlopes& operator=(const FiniteSlopes&) = delete;
  ~FiniteSlopes();

  /// Runs the operator if it is one that needs guarding here, and tells whether it did.
  static bool intercept(const c10::OperatorHandle& op, torch::jit::Stack& stack);

 private:
  bool was_guarding_;
  std::optional<c10::impl::IncludeDispatchKeyGuard> intercepting_;
};

}  // namespace odeon
