#include "odeon/core/compile/tracer.h"

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "odeon/core/compile/arrays/collector.h"
#include "odeon/core/compile/arrays/sparse_jacobian.h"
#include "odeon/core/compile/decompositions.h"
#include "odeon/core/compile/differentiate.h"
#include "odeon/core/compile/lowering.h"

namespace odeon::compile {
namespace {

thread_local Tracer* running_tracer = nullptr;

}  // namespace

Tracer::Tracer(Graph& graph, const Step& step)
    : graph_(graph), weight_count_(weight_count(step.weights)) {
  for (int64_t offset = 0; const auto& tensor : step.shared()) {
    symbols_[tensor.unsafeGetTensorImpl()] = {.stand_in = tensor, .offset = offset};
    offset += tensor.numel();
  }
}

Tracer* Tracer::active() { return running_tracer; }

Tensor Tracer::run(const std::function<Tensor()>& function) {
  const at::NoGradGuard no_gradients;
  const Interception interception([this](const auto& op, auto& stack) { intercept(op, stack); });
  const auto restore = c10::make_scope_exit(
      [previous = std::exchange(running_tracer, this)] { running_tracer = previous; });
  return function();
}

StepInputs Tracer::arguments(const StepColumns& columns, int64_t batch) {
  const auto inputs = [&](Source source, int64_t count) {
    if (has_arrays() && count > 0) {
      const Id all = graph_.input(source, 0, batch * count);
      return symbolic(references_to(graph_, all, {batch, count}).flip(0), at::kDouble);
    }
    std::vector<int64_t> ids;
    for (int64_t row = batch - 1; row >= 0; --row) {
      for (int64_t i = 0; i < count; ++i) ids.push_back(graph_.input(source, row * count + i));
    }
    return symbolic(to_indices(ids).view({batch, count}), at::kDouble);
  };
  return {inputs(Source::Carry, columns.carry), inputs(Source::Fitted, columns.fitted),
          inputs(Source::Fixed, columns.fixed), inputs(Source::Signal, columns.signals)};
}

Tracer::Symbol* Tracer::find(const Tensor& tensor) {
  auto found = symbols_.find(tensor.unsafeGetTensorImpl());
  if (found == symbols_.end() && tensor.has_storage())
    found = symbols_.find(tensor.storage().unsafeGetStorageImpl());
  return found == symbols_.end() ? nullptr : &found->second;
}

Tensor Tracer::add(Symbol symbol, at::IntArrayRef shape, at::ScalarType type) {
  constexpr int64_t kElementsBetweenSweeps = 1 << 21;
  new_elements_ += c10::multiply_integers(shape);
  if (new_elements_ > kElementsBetweenSweeps) {
    std::erase_if(symbols_, [](const auto& entry) {
      const auto& stand_in = entry.second.stand_in;
      return stand_in.use_count() == 1 && stand_in.storage().use_count() == 1;
    });
    new_elements_ = 0;
  }
  auto stand_in = symbol.stand_in = unreadable(at::empty(shape, type));
  symbols_[stand_in.unsafeGetTensorImpl()] = std::move(symbol);
  return stand_in;
}

Tensor Tracer::symbolic(const Tensor& ids, at::ScalarType type) {
  if (!at::isFloatingType(type) && type != at::kBool) {
    throw Unsupported("it turns a value into an integer");
  }
  return add({.ids = ids.contiguous()}, ids.sizes(), type);
}

Tensor Tracer::ids(const Tensor& tensor) {
  auto* symbol = find(tensor);
  if (symbol != nullptr && symbol->ids.defined()) return symbol->ids;
  const bool is_vector = has_arrays() && tensor.numel() > 0;
  std::vector<int64_t> elements;
  if (symbol == nullptr) {
    if (tensor.requires_grad()) throw Unsupported("it holds a trainable tensor of its own");
    if (is_vector) return references_to(graph_, graph_.table(to_vector(tensor)), tensor.sizes());
    for (const double value : to_vector(tensor)) elements.push_back(graph_.constant(value));
    return to_indices(elements).view(tensor.sizes());
  }
  const auto source = symbol->offset < weight_count_ ? Source::Weight : Source::Buffer;
  for (int64_t i = 0; i < tensor.numel() && !is_vector; ++i) {
    elements.push_back(graph_.input(source, symbol->offset + i));
  }
  const auto flat =
      is_vector ? references_to(graph_, graph_.input(source, symbol->offset, tensor.numel()),
                                {tensor.numel()})
                : to_indices(elements);
  symbol->ids = symbol->transposed ? flat.view({tensor.size(1), tensor.size(0)}).t().contiguous()
                                   : flat.view(tensor.sizes());
  return symbol->ids;
}

Id Tracer::vector(const Tensor& tensor) {
  const NoInterception untraced;
  return vector_of(graph_, ids(tensor));
}

Tensor Tracer::stand_in_for(Id vector, at::IntArrayRef shape) {
  const NoInterception untraced;
  return symbolic(references_to(graph_, vector, shape), at::kDouble);
}

Tensor Tracer::apply(Op op, std::span<const Tensor> operands) {
  const NoInterception untraced;
  std::vector<Tensor> references;
  for (const auto& operand : operands) references.push_back(ids(operand));
  const auto rule = [&](Operands x) {
    std::vector<Id> arguments;
    for (const auto& each : x) arguments.push_back(each.id);
    return Expr{&graph_, graph_.apply(op, arguments)};
  };
  return symbolic(map_elements(graph_, rule, references), at::kDouble);
}

Tensor Tracer::look_up(Op op, std::span<const double> list, const Tensor& x) {
  const NoInterception untraced;
  const auto rule = [&](Operands own) {
    return Expr{&graph_, graph_.look_up(op, list, own[0].id)};
  };
  return symbolic(map_elements(graph_, rule, {ids(x)}), at::kDouble);
}

Tensor Tracer::variable(const Tensor& value) {
  const NoInterception untraced;
  if (has_arrays())
    return stand_in_for(graph_.variable(vector(value), variables_++), value.sizes());
  const auto marked = ids(value).clone();
  const int64_t per_row = marked.numel() / marked.size(0);
  for (int64_t i = 0; auto& id : elements(marked)) {
    id = graph_.variable(static_cast<Id>(id), variables_ + i++ % per_row);
  }
  variables_ += per_row;
  return symbolic(marked, value.scalar_type());
}

Tensor Tracer::derivative(const Tensor& result, const Tensor& variable, const Tensor& direction) {
  const NoInterception untraced;
  const auto moves = ids(direction).expand(variable.sizes());
  if (has_arrays() && result.numel() > 0) {
    const Id whole = vector(result);
    return stand_in_for(
        tangents(graph_, {&whole, 1}, {{vector(variable), operand_of(graph_, moves)}})[0],
        result.sizes());
  }
  std::map<Id, Id> directions;
  for (const auto [id, move] : std::views::zip(id_list(ids(variable)), id_list(moves)))
    directions[id] = move;
  const auto changes = tangents(graph_, id_list(ids(result)), directions);
  return symbolic(to_indices({changes.begin(), changes.end()}).view(result.sizes()),
                  result.scalar_type());
}

Tensor Tracer::jacobian(const Tensor& result, const Tensor& variable,
                        const SparsePattern& pattern) {
  const NoInterception untraced;
  TORCH_CHECK(has_arrays() && result.size(0) == 1, "it takes a sparse Jacobian");
  const auto [places, values] = sparse_jacobian(graph_, vector(result), vector(variable));
  std::vector<int> positions;
  for (const auto place : places) positions.push_back(pattern.position(place));
  TORCH_CHECK(!std::ranges::contains(positions, -1), "it differs from call to call");
  return stand_in_for(scatter(graph_, values, positions, pattern.entries()),
                      {1, pattern.entries()});
}

Tensor Tracer::solve(std::shared_ptr<const SparsePattern> pattern, const Tensor& entries,
                     const Tensor& right_side) {
  TORCH_CHECK(has_arrays() && entries.size(0) == 1, "it solves a sparse system");
  const Id factor = graph_.factor(std::move(pattern), vector(entries));
  return stand_in_for(graph_.solve(factor, vector(right_side), false), right_side.sizes());
}

bool Tracer::is_symbolic(const c10::IValue& value) {
  if (value.isTensor())
    return find(value.toTensor()) != nullptr || value.toTensor().requires_grad();
  return value.isList() && std::ranges::any_of(value.toListRef(),
                                               [&](const auto& item) { return is_symbolic(item); });
}

/// Runs the operator on ones, so that torch itself checks the shapes and promotes the types.
at::ScalarType Tracer::result_type(const c10::OperatorHandle& op, Values arguments) {
  for (auto& argument : arguments) {
    argument = map_tensors(argument, [&](const Tensor& tensor) {
      return find(tensor) != nullptr ? at::ones(tensor.sizes(), tensor.scalar_type())
                                     : tensor.cpu();
    });
  }
  op.callBoxed(arguments);
  at::ScalarType type = at::kDouble;
  map_tensors(arguments.at(0), [&](const Tensor& tensor) {
    type = tensor.scalar_type();
    return tensor;
  });
  return type;
}

/// A shared matrix stays recognisable through a cast and a transpose.
std::optional<Tensor> Tracer::keep_shared(std::string_view name, const Values& arguments) {
  if (name != "t" && name != "_to_copy") return std::nullopt;
  const auto& tensor = arguments[0].toTensor();
  const auto* symbol = find(tensor);
  if (symbol == nullptr || symbol->offset < 0) return std::nullopt;
  if (name == "t" && tensor.dim() == 2) {
    return add({.offset = symbol->offset, .transposed = !symbol->transposed},
               {tensor.size(1), tensor.size(0)}, tensor.scalar_type());
  }
  if (name == "t" || arguments[1].isNone() || !at::isFloatingType(arguments[1].toScalarType())) {
    return std::nullopt;
  }
  return add({.offset = symbol->offset, .transposed = symbol->transposed}, tensor.sizes(),
             arguments[1].toScalarType());
}

/// `x @ W.t() + b` with shared W and b stays one instruction, and so a loop in the kernel.
std::optional<Tensor> Tracer::layer(std::string_view name, const Values& arguments) {
  if (name != "mm" && name != "addmm") return std::nullopt;
  const size_t first = name == "addmm" ? 1 : 0;
  const auto& input = arguments[first].toTensor();
  const auto& matrix = arguments[first + 1].toTensor();
  const auto* symbol = find(matrix);
  if (symbol == nullptr || !symbol->transposed || input.size(1) != matrix.size(0))
    return std::nullopt;
  Layer shape{.matrix = symbol->offset,
              .rows = static_cast<int>(matrix.size(1)),
              .columns = static_cast<int>(matrix.size(0))};
  if (name == "addmm") {
    const auto& bias = arguments[0].toTensor();
    if (find(bias) == nullptr || find(bias)->offset < 0 || bias.dim() != 1 ||
        bias.size(0) != shape.rows || !arguments[3].toScalar().equal(1) ||
        !arguments[4].toScalar().equal(1)) {
      return std::nullopt;
    }
    shape.bias = find(bias)->offset;
  }
  if (has_arrays())
    return symbolic(layer_of_arrays(graph_, shape, ids(input)), input.scalar_type());
  std::vector<int64_t> results;
  for (const auto& row : ids(input).unbind()) {
    const Id product = graph_.linear(shape, graph_.pack(id_list(row)));
    for (int i = 0; i < shape.rows; ++i) results.push_back(graph_.pick(product, i));
  }
  return symbolic(to_indices(results).view({input.size(0), shape.rows}), input.scalar_type());
}

Tracer::Values Tracer::rearrange(const c10::OperatorHandle& op, Values arguments) {
  if (std::any_of(arguments.begin() + 1, arguments.end(),
                  [&](auto& a) { return is_symbolic(a); })) {
    throw Unsupported("it indexes by a value");
  }
  const auto type = result_type(op, arguments);
  arguments[0] = map_tensors(arguments[0], [&](const Tensor& tensor) { return ids(tensor); });
  for (auto& indices : arguments) indices = map_tensors(indices, &Tensor::cpu);
  op.callBoxed(arguments);
  return {map_tensors(arguments[0], [&](const Tensor& moved) { return symbolic(moved, type); })};
}

Tensor Tracer::lower(const Lowering& lowering, const c10::OperatorHandle& op, Values arguments) {
  const auto type = result_type(op, arguments);
  for (auto& value : arguments) value = map_tensors(value, [&](const Tensor& x) { return ids(x); });
  return symbolic(lowering({graph_, arguments, type}), type);
}

/// LibTorch itself computes `1 - x` in place, on a tensor that it has just made.
Tensor Tracer::overwrite(const c10::OperatorHandle& op, const Values& arguments) {
  const auto name = short_name(op);
  const auto* lowering =
      name.ends_with('_') ? find_lowering(name.substr(0, name.size() - 1)) : nullptr;
  auto* target = arguments[0].isTensor() ? find(arguments[0].toTensor()) : nullptr;
  if (lowering == nullptr || target == nullptr || !target->is_fresh) {
    throw Unsupported(fmt::format("'{}' changes a tensor in place", name));
  }
  target->ids = ids(lower(*lowering, op, arguments));
  return target->stand_in;
}

std::optional<Tracer::Values> Tracer::record(const c10::OperatorHandle& op,
                                             const Values& arguments) {
  const NoInterception untraced;
  const auto name = short_name(op);
  if (op.hasTag(at::Tag::nondeterministic_seeded)) {
    // Dropout draws nothing once it is switched off.
    if (op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd))
      return std::nullopt;
    throw Unsupported("it draws random numbers");
  }
  auto values = arguments;
  if (std::ranges::none_of(arguments, [&](const auto& value) { return is_symbolic(value); })) {
    // Stand-ins are on the CPU, so constants that are made after them are too.
    for (auto& value : values) {
      if (!op.schema().is_mutable()) value = map_tensors(value, &Tensor::cpu);
    }
    op.callBoxed(values);
    return values;
  }
  if (name == "_local_scalar_dense" || name == "equal" || name == "any" || name == "all") {
    throw Unsupported("it reads or branches on a tensor's value; use torch::where");
  }
  if (op.schema().is_mutable()) return Values{overwrite(op, arguments)};
  if (op.schema().returns().size() != 1) return std::nullopt;
  if (op.schema().returns()[0].alias_info() != nullptr && name != "to") {
    if (auto* viewed = find(arguments[0].toTensor())) viewed->is_fresh = false;
  }
  if (const auto shared = keep_shared(name, arguments)) return Values{*shared};
  if (const auto product = layer(name, arguments)) return Values{*product};
  if (rearranges(name)) return rearrange(op, arguments);
  if (reads_only_shape(name)) {
    values[0] = at::empty(values[0].toTensor().sizes(), values[0].toTensor().scalar_type());
    op.callBoxed(values);
    const auto& made = values[0].toTensor();
    if (!made.is_floating_point()) return values;
    if (name.contains("empty")) made.fill_(NAN);
    const auto result = add({.ids = ids(made), .is_fresh = true}, made.sizes(), made.scalar_type());
    // A factory of torch's hands its result on as a second tensor on the same memory.
    auto entry = symbols_.extract(result.unsafeGetTensorImpl());
    entry.key() = result.storage().unsafeGetStorageImpl();
    symbols_.insert(std::move(entry));
    return Values{result};
  }
  const auto* lowering = find_lowering(name);
  if (lowering == nullptr) return std::nullopt;
  const auto result = lower(*lowering, op, arguments);
  find(result)->is_fresh = op.schema().returns()[0].alias_info() == nullptr;
  return Values{result};
}

void Tracer::intercept(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  const auto count = op.schema().arguments().size();
  const auto arguments = torch::jit::last(stack, count).vec();
  std::optional<Values> results;
  if (!op.schema().is_mutable()) {
    if (const auto decomposed = decompose(short_name(op), arguments)) results = {*decomposed};
  }
  if (!results) results = record(op, arguments);
  if (results) {
    torch::jit::drop(stack, count);
    stack.insert(stack.end(), results->begin(), results->end());
  } else if (!run_as_other_operators(op, stack)) {
    throw Unsupported(fmt::format("the compiler lacks the operation '{}'", short_name(op)));
  }
}

}  // namespace odeon::compile
