#pragma once

#include <unordered_map>

#include "odeon/core/odeint/tape.h"

namespace odeon::odeint {

/// A tape, with what its captures held when it was made.
struct Evaluation {
  Tape tape;
  Parts captured;
};

/// Puts operators on a tape in the one form that compiles best, however they were spelt.
class TapeWriter {
 public:
  /// Gives the slot of a tensor that depends on the time or the states, and nothing for any other.
  using SlotFinder = std::function<std::optional<int>(const Tensor&)>;

  /// With `whole`, this evaluation is of a few rows of that one's batch.
  TapeWriter(SlotFinder find_slot, const Tape* whole)
      : find_slot_(std::move(find_slot)), whole_(whole) {}

  int new_slot(at::IntArrayRef shape);
  /// The tensor's slot. One that has none is captured.
  int slot_of(const Tensor& tensor, Capture::Kind kind = Capture::Kind::Other);

  /// Adds a call of an operator that changes nothing in place, and gives its results' slots.
  std::vector<int> add(const c10::OperatorHandle& op, torch::jit::Stack arguments,
                       const Parts& results);
  std::vector<int> add(Tape::Operation operation, const Parts& results);

  Evaluation evaluation;

 private:
  std::optional<Tape::Operation> as_layer(std::string_view name,
                                          const torch::jit::Stack& arguments);
  Tape::Operand operand_of(const c10::IValue& value, const c10::Argument& parameter);
  Shape dimensions_to_squeeze(const Tensor& tensor);

  SlotFinder find_slot_;
  const Tape* whole_;
  std::unordered_map<const c10::TensorImpl*, int> captured_slots_;
};

/// One of ATen's operators, if it exists.
std::optional<c10::OperatorHandle> find_operator(std::string_view name, std::string_view overload);

}  // namespace odeon::odeint
