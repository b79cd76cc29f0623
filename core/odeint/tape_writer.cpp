#include "odeon/core/odeint/tape_writer.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/interception.h"
#include "odeon/core/compile/reversible.h"

namespace odeon::odeint {
namespace {

using compile::Unsupported;

/// A product with a smaller matrix is unrolled.
constexpr int64_t kSmallestLayerMatrix = 25;

/// The overload that takes tensors in place of this one's numbers, if there is one. A number that
/// is captured can change without compiling anything.
std::optional<c10::OperatorHandle> overload_for_tensors(const c10::OperatorHandle& op,
                                                        const torch::jit::Stack& arguments) {
  const auto name = compile::short_name(op);
  const auto& overload = op.operator_name().overload_name;
  if (name == "pow" && overload == "Tensor_Scalar") {
    // Those compile to products and roots.
    const double halves = 2 * arguments[1].toScalar().toDouble();
    if (halves == std::round(halves)) return std::nullopt;
    return find_operator(name, "Tensor_Tensor");
  }
  if (name == "where" && overload.starts_with("Scalar")) return find_operator(name, "self");
  if (overload == "Scalar" || (name.starts_with("clamp") && overload.empty()))
    return find_operator(name, "Tensor");
  return std::nullopt;
}

/// Torch's releases differ in this, and states often start on a bound of zero.
bool clamp_is_flat_on_its_bounds() {
  static const bool is_flat = [] {
    const c10::InferenceMode with_autograd(false);
    const auto zero = at::zeros({}, at::kDouble).requires_grad_();
    return compile::gradients_along({zero.clamp(0)}, {at::ones_like(zero)}, {zero})[0]
               .item<double>() == 0;
  }();
  return is_flat;
}

}  // namespace

std::optional<c10::OperatorHandle> find_operator(std::string_view name, std::string_view overload) {
  return c10::Dispatcher::singleton().findSchema(
      {"aten::" + std::string(name), std::string(overload)});
}

int TapeWriter::new_slot(at::IntArrayRef shape) {
  evaluation.tape.shapes.push_back(shape.vec());
  return static_cast<int>(evaluation.tape.shapes.size()) - 1;
}

int TapeWriter::slot_of(const Tensor& tensor, Capture::Kind kind) {
  if (const auto slot = find_slot_(tensor)) return *slot;
  const auto* identity = tensor.unsafeGetTensorImpl();
  if (identity->is_wrapped_number()) kind = Capture::Kind::Number;
  const bool may_be_shared = kind == Capture::Kind::Other;
  if (may_be_shared && captured_slots_.contains(identity)) return captured_slots_.at(identity);
  if (tensor.is_complex()) throw Unsupported("it computes with complex numbers");
  const int slot = new_slot(tensor.sizes());
  evaluation.tape.captures.push_back({kind, slot, tensor.sizes().vec(),
                                      tensor.scalar_type() == at::kBool, tensor.requires_grad()});
  evaluation.captured.push_back(tensor);
  if (may_be_shared) captured_slots_[identity] = slot;
  return slot;
}

std::optional<Tape::Operation> TapeWriter::as_layer(std::string_view name,
                                                    const torch::jit::Stack& arguments) {
  if (name != "linear" && name != "matmul" && name != "mm" && name != "mv") return std::nullopt;
  auto input = arguments[0].toTensor();
  auto matrix = arguments[1].toTensor();
  const auto bias =
      name == "linear" ? arguments[2].toOptional<Tensor>().value_or(Tensor()) : Tensor();
  const bool is_matrix_first = name != "linear" && matrix.dim() == 1;
  if (is_matrix_first) std::swap(input, matrix);
  if (matrix.dim() != 2 || find_slot_(matrix)) return std::nullopt;
  if (bias.defined() && (bias.dim() != 1 || find_slot_(bias))) return std::nullopt;
  if (name != "linear" && matrix.numel() < kSmallestLayerMatrix) return std::nullopt;
  if (name != "linear" && !is_matrix_first) matrix = matrix.t();
  Tape::Operation layer{.own_operator = apply_layer, .operands = {{}, {}, {}}};
  layer.operands[0].slots = {slot_of(input)};
  layer.operands[1].slots = {slot_of(matrix, Capture::Kind::Layer)};
  if (bias.defined()) layer.operands[2].slots = {slot_of(bias, Capture::Kind::Layer)};
  return layer;
}

Tape::Operand TapeWriter::operand_of(const c10::IValue& value, const c10::Argument& parameter) {
  const auto as_constant = [&](const Tensor& indices) {
    if (indices.defined() && find_slot_(indices)) throw Unsupported("it indexes by a value");
    return indices.defined() ? indices.clone() : indices;
  };
  if (value.isOptionalTensorList()) {
    c10::List<std::optional<Tensor>> indices;
    for (const auto& own : value.toListRef())
      indices.push_back(own.isNone() ? Tensor() : as_constant(own.toTensor()));
    return {indices};
  }
  if (value.isTensorList()) {
    Tape::Operand list{.is_list = true};
    for (const auto& tensor : value.toTensorVector()) list.slots.push_back(slot_of(tensor));
    return list;
  }
  if (value.isTensor() && parameter.name() == "index") return {as_constant(value.toTensor())};
  if (value.isTensor() && !value.toTensor().defined()) return {};
  if (value.isTensor()) return {.slots = {slot_of(value.toTensor())}};
  if (value.isInt() && parameter.name() == "dtype" && at::isFloatingType(value.toScalarType()))
    return {at::kDouble};
  return {value};
}

/// `squeeze()` must not take away the batch of a single row.
Shape TapeWriter::dimensions_to_squeeze(const Tensor& tensor) {
  const auto slot = static_cast<size_t>(slot_of(tensor));
  const auto& shape = (whole_ != nullptr ? *whole_ : evaluation.tape).shapes.at(slot);
  Shape dims;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (shape[dim] == 1) dims.push_back(dim);
  }
  return dims;
}

std::vector<int> TapeWriter::add(const c10::OperatorHandle& op, torch::jit::Stack arguments,
                                 const Parts& results) {
  const auto name = compile::short_name(op);
  if (auto layer = as_layer(name, arguments)) return add(*std::move(layer), results);
  // Whether Python calls it at all depends on the size of the batch.
  if (name == "contiguous") return {slot_of(arguments[0].toTensor())};

  auto chosen = op;
  if (name == "view" && arguments[1].isIntList()) {
    chosen = find_operator("reshape", "").value_or(op);
  } else if (name == "squeeze" && arguments.size() == 1) {
    chosen = find_operator(name, "dims").value_or(op);
    arguments.emplace_back(dimensions_to_squeeze(arguments[0].toTensor()));
  } else if (const auto other = overload_for_tensors(op, arguments);
             other && other->schema().arguments().size() == arguments.size()) {
    chosen = *other;
  }
  Tape::Operation operation{chosen};
  for (size_t i = 0; const auto& parameter : chosen.schema().arguments()) {
    const auto& value = arguments[i++];
    const bool is_now_tensor =
        chosen != op && value.isScalar() && c10::TensorType::get()->isSubtypeOf(*parameter.type());
    operation.operands.push_back(
        is_now_tensor
            ? Tape::Operand{.slots = {slot_of(at::scalar_tensor(value.toScalar(), at::kDouble),
                                              Capture::Kind::Number)}}
            : operand_of(value, parameter));
  }
  if (name.starts_with("clamp") && clamp_is_flat_on_its_bounds()) {
    auto& operands = operation.operands;
    if (name == "clamp_max") operands.emplace(operands.begin() + 1);
    operands.resize(3);
    return add({.own_operator = apply_clamp, .operands = operands}, results);
  }
  return add(std::move(operation), results);
}

std::vector<int> TapeWriter::add(Tape::Operation operation, const Parts& results) {
  for (const auto& result : results) operation.results.push_back(new_slot(result.sizes()));
  return evaluation.tape.operations.emplace_back(std::move(operation)).results;
}

}  // namespace odeon::odeint
