#include "odeon/core/odeint/tape.h"

#include <algorithm>
#include <ranges>

#include "odeon/core/compile/graph.h"

namespace odeon::odeint {
namespace {

/// Writes what tells tapes apart, as bytes.
class TapeDescription {
 public:
  TapeDescription(const Tape& tape, bool with_sizes) : with_sizes_(with_sizes) {
    add(tape.parts);
    add(tape.is_float32);
    for (const auto& capture : tape.captures) {
      add(capture.slot);
      add(std::array{std::to_underlying(capture.kind), static_cast<uint8_t>(capture.is_boolean),
                     static_cast<uint8_t>(capture.has_gradient)});
    }
    for (const auto& operation : tape.operations) add_operation(operation);
    add_all(tape.outputs);
    if (!with_sizes) return;
    for (const auto& shape : tape.shapes) add_all(shape);
  }

  std::string bytes;

 private:
  template <class Plain>
  void add(const Plain& value) {
    bytes.append(std::bit_cast<std::array<char, sizeof(Plain)>>(value).data(), sizeof(Plain));
  }

  template <class Range>
  void add_all(const Range& values) {
    add(values.size());
    for (const auto& value : values) add(value);
  }

  void add_operation(const Tape::Operation& operation) {
    const auto* schema = operation.op ? &operation.op->schema() : nullptr;
    add(std::bit_cast<uintptr_t>(schema));
    add(std::bit_cast<uintptr_t>(operation.own_operator));
    for (size_t i = 0; const auto& [constant, slots, is_list] : operation.operands) {
      add_all(slots);
      const bool is_scalar =
          schema != nullptr && schema->arguments()[i++].type()->kind() == c10::NumberType::Kind;
      if (with_sizes_ || is_scalar || !(constant.isInt() || constant.isIntList()))
        add_constant(constant);
    }
    add_all(operation.results);
  }

  void add_constant(const c10::IValue& value) {
    if (value.isNone() || value.isDevice()) {
      bytes += '-';
    } else if (value.isInt()) {
      add(value.toInt());
    } else if (value.isDouble() || value.isBool()) {
      add(value.toScalar().toDouble());
    } else if (value.isString()) {
      add_all(value.toStringRef());
    } else if (value.isTensor()) {
      const auto& indices = value.toTensor();
      if (indices.defined()) add_all(indices.sizes());
      add_all(indices.defined() ? to_vector(indices) : std::vector<double>{});
    } else if (value.isList()) {
      add(value.toListRef().size());
      for (const auto& item : value.toListRef()) add_constant(item);
    } else {
      throw compile::Unsupported("it gives an operator a value of the type " + value.tagKind());
    }
  }

  bool with_sizes_;
};

void call_operator(const Tape::Operation& operation, torch::jit::Stack& stack) {
  if (operation.op) {
    operation.op->callBoxed(stack);
  } else {
    operation.own_operator(stack);
  }
}

Parts values_in(const std::vector<int>& slots, const Parts& values) {
  Parts own;
  for (const int slot : slots) own.push_back(values[slot]);
  return own;
}

}  // namespace

Parts Tape::replay(const Tensor& t, const Parts& y, const Parts& captured) const {
  return like_states(values_in(outputs, values_of_slots(t, y, captured)), y);
}

Parts Tape::values_of_slots(const Tensor& t, const Parts& y, const Parts& captured) const {
  Parts values(shapes.size());
  values[0] = t.to(at::kDouble);
  for (size_t part = 0; part < parts; ++part) values[1 + part] = y[part].to(at::kDouble);
  for (const auto [capture, value] : std::views::zip(captures, captured))
    values[capture.slot] = value.to(capture.is_boolean ? at::kBool : at::kDouble);

  for (const auto& operation : operations) {
    torch::jit::Stack stack;
    for (const auto& [constant, slots, is_list] : operation.operands) {
      if (is_list) {
        stack.emplace_back(values_in(slots, values));
      } else {
        stack.push_back(slots.empty() ? constant : c10::IValue(values[slots[0]]));
      }
    }
    call_operator(operation, stack);
    for (auto slot = operation.results.begin(); const auto& result : stack) {
      for (auto& tensor : result.isTensor() ? Parts{result.toTensor()} : result.toTensorVector())
        values[*slot++] = std::move(tensor);
    }
  }
  return values;
}

std::string Tape::fingerprint() const { return TapeDescription(*this, true).bytes; }
std::string Tape::outline() const { return TapeDescription(*this, false).bytes; }

void apply_layer(torch::jit::Stack& stack) {
  const auto& input = stack[0].toTensor();
  const auto& matrix = stack[1].toTensor();
  auto shape = input.sizes().vec();
  shape.back() = matrix.size(0);
  const auto rows = input.reshape({-1, matrix.size(1)});
  stack = {at::linear(rows, matrix, stack[2].toOptional<Tensor>()).reshape(shape)};
}

void apply_clamp(torch::jit::Stack& stack) {
  auto value = stack[0].toTensor();
  if (!stack[1].isNone())
    value = at::where(value <= stack[1].toTensor(), stack[1].toTensor(), value);
  if (!stack[2].isNone())
    value = at::where(value >= stack[2].toTensor(), stack[2].toTensor(), value);
  stack = {value};
}

void apply_overwrite(torch::jit::Stack& stack) {
  const auto positions_in_memory = [](const Tensor& tensor, const c10::IValue& layout) {
    const auto strides = layout.toIntVector();
    auto positions = at::full({}, strides.back(), at::kLong);
    for (int64_t dim = 0; dim < tensor.dim(); ++dim)
      positions = positions.unsqueeze(-1) + strides[dim] * at::arange(tensor.size(dim), at::kLong);
    return positions.flatten();
  };
  const auto& old = stack[0].toTensor();
  const auto& written = stack[1].toTensor();
  const auto own = positions_in_memory(old, stack[2]);
  const auto others = positions_in_memory(written, stack[3]);
  // For each place in the memory, the element of `all` that it now holds.
  const auto sources = at::zeros({at::cat({own, others}).max().item<int64_t>() + 1}, at::kLong);
  sources.index_copy_(0, own, at::arange(own.numel(), at::kLong));
  sources.index_copy_(0, others, own.numel() + at::arange(others.numel(), at::kLong));
  const auto all = at::cat({old.flatten(), written.flatten().to(old.scalar_type())});
  stack = {all.index_select(0, sources.index_select(0, own)).reshape(old.sizes())};
}

}  // namespace odeon::odeint
