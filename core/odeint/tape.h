#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <string>

#include "odeon/core/odeint/parts.h"

namespace odeon::odeint {

/// A tensor that a function reads, and that depends on neither the time nor the states.
struct Capture {
  enum class Kind : uint8_t {
    Number,  ///< It was written as a plain number.
    Layer,   ///< The matrix or the bias of a linear layer.
    Other,
  };
  Kind kind;
  int slot;
  Shape shape;
  bool is_boolean;
  bool has_gradient;
};

/// The operators that one evaluation of a function applied to its time and its states, in float64
/// and without writing in place. Values are numbered by slots: the time, the parts of the state,
/// and then captures and results as they came. A tape holds none of them, and nothing of the
/// function, so it cannot go stale: a function that has changed gives another tape, or other
/// captures.
struct Tape {
  struct Operand {
    c10::IValue constant;  ///< If it is not made of slots.
    std::vector<int> slots;
    bool is_list = false;
  };
  struct Operation {
    std::optional<c10::OperatorHandle> op;
    void (*own_operator)(torch::jit::Stack&) = nullptr;  ///< In place of one of torch's.
    std::vector<Operand> operands;
    std::vector<int> results;  ///< With the elements of a list one by one.
  };

  std::vector<Shape> shapes;  ///< Of each slot.
  size_t parts = 0;
  bool is_float32 = false;  ///< The states that it was made with were.
  std::vector<Capture> captures;
  std::vector<Operation> operations;
  std::vector<int> outputs;

  std::vector<Shape> state_shapes() const {
    return {shapes.begin() + 1, shapes.begin() + 1 + static_cast<int64_t>(parts)};
  }

  /// The function again. `y` is float64, and `captured` has a tensor for each capture.
  Parts replay(const Tensor& t, const Parts& y, const Parts& captured) const;

  /// The same for all slots. Of a tape that was broken off, those that it has reached.
  Parts values_of_slots(const Tensor& t, const Parts& y, const Parts& captured) const;

  /// Equal for tapes that compute the same from the same captures.
  std::string fingerprint() const;
  /// The same, but blind to shapes, and to whole numbers that may be sizes.
  std::string outline() const;
};

/// An operator for a tape: `linear`, but of any input as one product, which compiles to a layer.
void apply_layer(torch::jit::Stack& stack);

/// An operator for a tape: `clamp` of a value, a lower and an upper bound, with no slope on a
/// bound.
void apply_clamp(torch::jit::Stack& stack);

/// An operator for a tape: what a tensor holds after another one, which shares its memory, has been
/// written. The operands are its old values, the written values, and for each of those two tensors
/// its strides followed by its offset.
void apply_overwrite(torch::jit::Stack& stack);

}  // namespace odeon::odeint
