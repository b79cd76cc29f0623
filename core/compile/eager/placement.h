#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <functional>
#include <map>
#include <optional>

#include "odeon/core/compile/execution.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// Like the tracer's key, it is free and ranks above autograd, which therefore sees what is done to
/// an operator's arguments.
constexpr auto kInterceptionKey = c10::DispatchKey::TESTING_ONLY_GenericWrapper;

/// While it lives, torch operators on this thread compute on one device, whichever holds their
/// arguments. So physics that keeps constants on the CPU runs on a GPU as it is written.
///
/// An operator that has an argument on the device gets copies of its others, and any other
/// operator runs as it is. With Precision::Float32, matrix products compute in float32, and so does
/// what follows them until it meets a float64 tensor. Inside another Placement, it does nothing.
class Placement {
 public:
  using Arguments = std::span<c10::IValue>;
  /// Is given an operator's arguments, which it may replace, and a call that gives the results.
  using Observer =
      std::function<void(const c10::OperatorHandle&, Arguments, const std::function<Arguments()>&)>;

  explicit Placement(at::Device device, Precision precision = Precision::Float64,
                     Observer observer = {});
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement();

  void intercept(const c10::OperatorHandle& op, torch::jit::Stack& stack);

 private:
  struct Copy {
    Tensor source;  ///< Held so that its address stays its own.
    int64_t version;
    Tensor copy;
  };

  void bring_together(const c10::OperatorHandle& op, Arguments arguments);
  void match_precision(const c10::OperatorHandle& op, Arguments arguments);
  Tensor lasting_copy(const Tensor& source, at::ScalarType type);

  at::Device device_;
  Precision precision_;
  Observer observer_;
  std::optional<c10::impl::IncludeDispatchKeyGuard> intercepting_;
  std::map<std::pair<const c10::TensorImpl*, at::ScalarType>, Copy> copies_;
  size_t most_copies_ = 64;
};

/// Replaces each tensor in these values, and in those of them that are lists.
void replace_tensors(std::span<c10::IValue> values,
                     const std::function<Tensor(const Tensor&)>& replacement);

}  // namespace odeon
