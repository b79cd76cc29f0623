#include "odeon/core/odeint/tape_recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "odeon/core/compile/compiler_job.h"
#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/interception.h"
#include "odeon/core/odeint/stand_ins.h"

namespace odeon::odeint {
namespace {

using compile::Unsupported;
using torch::jit::Stack;
using WeakTensor = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;

Parts tensors_in(std::span<const c10::IValue> values) {
  Parts tensors;
  for (const auto& value : values) {
    if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
    if (value.isTensorList() || value.isOptionalTensorList())
      std::ranges::move(tensors_in(value.toListRef()), std::back_inserter(tensors));
  }
  return tensors;
}

const c10::StorageImpl* memory_of(const Tensor& tensor) {
  if (!tensor.has_storage() || !tensor.is_cpu() || tensor.key_set().has_any(c10::python_ks))
    throw Unsupported("it reads a tensor that is not a plain, dense one on the CPU");
  return tensor.storage().unsafeGetStorageImpl();
}

Shape strides_and_offset(const Tensor& tensor) {
  auto layout = tensor.strides().vec();
  layout.push_back(tensor.storage_offset());
  return layout;
}

class Recorder {
 public:
  Recorder(const Subject& subject, const Probe& probe)
      : subject_(subject),
        probe_(probe),
        writer_([this](const Tensor& tensor) { return find_slot(tensor); }, probe.whole) {}

  Evaluation run() {
    try {
      evaluate();
    } catch (const compile::CompilerStopped&) {
      hand_over_kept_values();
      throw;
    } catch (const std::exception& error) {
      // Python puts this before what torch or a stand-in threw.
      constexpr std::string_view kKindOfError = "RuntimeError: ";
      std::string_view message = error.what();
      if (message.starts_with(kKindOfError)) message.remove_prefix(kKindOfError.size());
      if (obstacle_.empty()) obstacle_ = message.substr(0, message.find('\n'));
    }
    if (hand_over_kept_values() && obstacle_.empty())
      obstacle_ = "it keeps a value of the time or the states for later";
    if (!obstacle_.empty()) throw Unsupported(obstacle_);
    return std::move(writer_.evaluation);
  }

 private:
  void evaluate() {
    auto& tape = writer_.evaluation.tape;
    tape.parts = subject_.state.size();
    tape.is_float32 = subject_.state[0].scalar_type() == at::kFloat;
    const auto input = [&](const Tensor& tensor) {
      return stand_in(tensor.detach(), writer_.new_slot(tensor.sizes()));
    };
    const auto time = input(subject_.time);
    Parts state;
    std::ranges::transform(subject_.state, std::back_inserter(state), input);
    if (takes_gradients_) graph_.emplace(state);
    const auto rates = [&] {
      const compile::Interception interception(
          [this](const auto& op, auto& stack) { intercept_and_remember(op, stack); });
      return subject_.f(time, state);
    }();
    for (const auto& rate : rates) {
      const int slot = writer_.slot_of(own_rows(within_parameters(rate)));
      tape.outputs.push_back(slot);
    }
    for (const auto& value : std::views::values(values_)) {
      if (has_hooks(value.given)) throw Unsupported("it puts a hook on a gradient");
    }
  }

  /// Lets go of the stand-ins. Those that the function has kept become what they stood for, with
  /// their gradients. Gives whether there were any.
  bool hand_over_kept_values() {
    std::vector<std::pair<WeakTensor, Value>> released;
    for (auto& value : std::views::values(values_)) {
      if (value.given.is_same(value.real)) continue;
      const WeakTensor weak(std::exchange(value.given, {}).getIntrusivePtr());
      released.emplace_back(weak, value);
    }
    graph_.reset();
    Parts values;
    for (const auto& [weak, value] : released) {
      if (weak.expired()) continue;
      const auto& [tape, captured] = writer_.evaluation;
      if (values.empty()) values = tape.values_of_slots(subject_.time, subject_.state, captured);
      fill_stand_in(Tensor(weak.lock()), value.real, values[value.slot]);
    }
    return !values.empty();
  }

  /// A tensor that depends on the time or the states.
  struct Value {
    Tensor given;  ///< What the function holds.
    Tensor real;   ///< Shares its memory as it would without a recorder.
    int slot;
    size_t writes_seen;
  };
  /// What was written in place.
  struct Write {
    Tensor target;
    int slot;
  };

  Value* find(const Tensor& tensor) {
    if (const auto found = values_.find(tensor.unsafeGetTensorImpl()); found != values_.end())
      return &found->second;
    for (auto [known, end] = adopted_.equal_range(memory_of(tensor)); known != end; ++known) {
      if (const auto& given = known->second->given;
          given.sizes() == tensor.sizes() &&
          strides_and_offset(given) == strides_and_offset(tensor))
        return known->second;
    }
    return nullptr;
  }

  /// Makes a tensor its own stand-in. Python gets the result of `zeros` or `zeros_like` as a second
  /// tensor on the same memory, so it is found by that too.
  void adopt(const Tensor& tensor, int slot) {
    auto& value = values_[tensor.unsafeGetTensorImpl()] = {tensor, tensor, slot, writes_.size()};
    adopted_.emplace(memory_of(tensor), &value);
  }

  Tensor stand_in(const Tensor& real, int slot) {
    auto given = stand_in_like(real);
    values_[given.unsafeGetTensorImpl()] = {given, real, slot, writes_.size()};
    return given;
  }

  /// A value learns of writes to its memory only when it is read, since most never are again.
  std::optional<int> find_slot(const Tensor& tensor) {
    auto* value = find(tensor);
    if (value == nullptr) return std::nullopt;
    const auto& real = value->real;
    for (const auto& [target, slot] : std::span(writes_).subspan(value->writes_seen)) {
      if (!real.is_alias_of(target) || target.numel() == 0) continue;
      if (real.is_same(target)) {
        value->slot = slot;
        continue;
      }
      const std::vector<Tape::Operand> operands{{.slots = {value->slot}},
                                                {.slots = {slot}},
                                                {strides_and_offset(real)},
                                                {strides_and_offset(target)}};
      value->slot = writer_.add({.own_operator = apply_overwrite, .operands = operands}, {real})[0];
    }
    value->writes_seen = writes_.size();
    return value->slot;
  }

  bool is_new(const Tensor& tensor) const { return new_memory_.contains(memory_of(tensor)); }

  Tensor within_parameters(const Tensor& tensor) {
    const auto* parameters = subject_.parameters;
    const auto is_this = [&](const Tensor& other) { return other.is_same(tensor); };
    const bool is_cut_off = parameters != nullptr && tensor.requires_grad() &&
                            find(tensor) == nullptr && std::ranges::none_of(*parameters, is_this) &&
                            std::ranges::none_of(independent_, is_this);
    return is_cut_off ? tensor.detach() : tensor;
  }

  Tensor own_rows(const Tensor& tensor) {
    if (!probe_.own_rows || find(tensor) != nullptr) return tensor;
    auto& own = rows_of_captures_[tensor.unsafeGetTensorImpl()];
    if (!own.first.defined()) own = {tensor, probe_.own_rows(tensor)};
    return own.second;
  }

  /// The function may catch what is thrown at it, and go on.
  void intercept_and_remember(const c10::OperatorHandle& op, Stack& stack) {
    try {
      intercept(op, stack);
    } catch (const Unsupported& reason) {
      if (obstacle_.empty()) obstacle_ = reason.what();
      throw;
    }
  }

  void intercept(const c10::OperatorHandle& op, Stack& stack) {
    if (op.hasTag(at::Tag::nondeterministic_seeded)) {
      // Dropout draws nothing once it is switched off.
      if (compile::run_as_other_operators(op, stack)) return;
      throw Unsupported("it draws random numbers");
    }
    const compile::NoInterception as_usual;
    auto arguments = torch::jit::pop(stack, op.schema().arguments().size());
    if (subject_.parameters != nullptr && !op.schema().is_mutable()) {
      for (auto& value : arguments)
        value = compile::map_tensors(value, [&](auto& own) { return within_parameters(own); });
    }
    const auto tensors = tensors_in(arguments);
    const bool is_dependent =
        std::ranges::any_of(tensors, [&](const Tensor& own) { return find(own) != nullptr; });
    const auto results = is_dependent ? run_and_record(op, std::move(arguments), tensors)
                                      : run_as_usual(op, std::move(arguments), tensors);
    stack.insert(stack.end(), results.begin(), results.end());
  }

  void note_new_memory(const Parts& results, const Parts& arguments) {
    for (const auto& result : results) {
      const auto is_viewed = [&](const Tensor& own) { return memory_of(own) == memory_of(result); };
      if (std::ranges::none_of(arguments, is_viewed)) new_memory_.insert(memory_of(result));
    }
  }

  /// A tape could not repeat a write that is seen outside the call, or one to what it has captured.
  void require_writable(const Tensor& target) const {
    const auto is_shared = [&](const Tensor& own) { return own.is_alias_of(target); };
    if (!is_new(target) || std::ranges::any_of(writer_.evaluation.captured, is_shared))
      throw Unsupported("it changes a state, a buffer or another lasting tensor in place");
  }

  Stack run_as_usual(const c10::OperatorHandle& op, Stack stack, const Parts& tensors) {
    const auto name = compile::short_name(op);
    for (size_t i = 0; const auto& parameter : op.schema().arguments()) {
      const auto* alias = parameter.alias_info();
      if (alias != nullptr && alias->isWrite() && name != "detach_") {
        for (const auto& target : tensors_in({&stack[i], 1})) require_writable(target);
      }
      ++i;
    }
    op.callBoxed(stack);
    const auto results = tensors_in(stack);
    // `torch.tensor` announces its result in this way.
    note_new_memory(results, name == "lift_fresh" ? Parts{} : tensors);
    // Two evaluations must capture the same.
    if (name.contains("empty") && !results.empty()) results[0].zero_();
    independent_.insert(independent_.end(), results.begin(), results.end());
    return stack;
  }

  Stack run_and_record(const c10::OperatorHandle& op, Stack arguments, const Parts& tensors) {
    if (takes_gradients_ && !at::GradMode::is_enabled())
      throw Unsupported("it uses no_grad or an autograd function of its own");
    if (!takes_gradients_ &&
        std::ranges::any_of(tensors, [&](auto& own) { return find(own) && own.requires_grad(); }))
      throw Unsupported("it takes derivatives itself");
    const auto name = compile::short_name(op);
    if (op.schema().is_mutable()) return {write_in_place(op, arguments)};
    // A layer's weights are never those of one row.
    for (auto& value : std::span(arguments).first(name == "linear" ? 1 : arguments.size()))
      value = compile::map_tensors(value, [&](const Tensor& own) { return own_rows(own); });

    auto results = run_on_real_values(op, arguments);
    const auto reals = tensors_in(results);
    if (!std::ranges::all_of(results,
                             [](auto& own) { return own.isTensor() || own.isTensorList(); }))
      throw Unsupported("it reads or branches on a tensor's value; torch.where compiles");
    const auto slots = writer_.add(op, std::move(arguments), reals);
    // Such a result holds nothing of the states, so it needs no stand-in.
    if (name.ends_with("_like")) {
      adopt(reals[0], slots[0]);
      return results;
    }
    const bool has_gradient =
        name != "detach" && std::ranges::any_of(tensors, &Tensor::requires_grad);
    auto slot = slots.begin();
    const auto stand_in_for = [&](const Tensor& real) {
      auto given = stand_in(real, *slot++);
      if (graph_ && has_gradient) graph_->join(given);
      return given;
    };
    for (auto& value : results) value = compile::map_tensors(value, stand_in_for);
    return results;
  }

  Stack run_on_real_values(const c10::OperatorHandle& op, Stack stack) {
    const at::NoGradGuard no_gradients;
    for (auto& value : stack) {
      value = compile::map_tensors(value, [&](const Tensor& tensor) {
        const auto* known = find(tensor);
        return known != nullptr ? known->real : tensor;
      });
    }
    const auto tensors = tensors_in(stack);
    if (std::ranges::any_of(tensors, [&](auto& own) { return find(own) && !is_adopted(own); }))
      throw Unsupported("it indexes by a value");
    op.callBoxed(stack);
    note_new_memory(tensors_in(stack), tensors);
    return stack;
  }

  bool is_adopted(const Tensor& tensor) { return find(tensor)->real.is_alias_of(tensor); }

  /// Tensors such as `zeros(2)` begin to depend on the states when those are written into them.
  void adopt_sharers_of(const Tensor& target) {
    for (const auto& tensor : independent_) {
      if (!tensor.is_alias_of(target) || find(tensor) != nullptr) continue;
      adopt(tensor, writer_.slot_of(own_rows(tensor.clone())));
    }
  }

  Tensor write_in_place(const c10::OperatorHandle& op, Stack arguments) {
    const auto name = compile::short_name(op);
    const auto& overload = op.operator_name().overload_name;
    const auto refusal = fmt::format("the compiler lacks the operation '{}' in place", name);
    if (!name.ends_with('_') || op.hasTag(at::Tag::inplace_view) || !arguments[0].isTensor())
      throw Unsupported(refusal);
    auto target = arguments[0].toTensor();
    require_writable(find(target) != nullptr ? find(target)->real : target);
    if (find(target) == nullptr) adopt_sharers_of(target);
    if (find(target) == nullptr) throw Unsupported(refusal);
    for (auto& value : arguments)
      value = compile::map_tensors(value, [&](const Tensor& own) { return own_rows(own); });

    auto pure = find_operator(name.substr(0, name.size() - 1), overload);
    auto operands = arguments;
    if (name == "copy_" || (name == "fill_" && overload == "Tensor")) {
      pure = find_operator("expand_as", "");
      operands = {arguments[1], target};
    } else if (name == "zero_") {
      pure = find_operator("fill", "Scalar");
      operands = {target, 0.0};
    }
    if (!pure || pure->schema().arguments().size() != operands.size()) throw Unsupported(refusal);
    const int slot = writer_.add(*pure, operands, {target})[0];
    run_on_real_values(op, arguments);
    writes_.push_back({find(target)->real, slot});
    return target;
  }

  const Subject& subject_;
  const Probe& probe_;
  bool takes_gradients_ = at::GradMode::is_enabled();
  std::optional<StandInGraph> graph_;
  TapeWriter writer_;
  std::unordered_map<const c10::TensorImpl*, Value> values_;
  std::unordered_multimap<const c10::StorageImpl*, Value*> adopted_;
  std::vector<Write> writes_;
  Parts independent_;  ///< What the function computed without the time and the states.
  std::unordered_set<const c10::StorageImpl*> new_memory_;  ///< Of tensors made in this call.
  /// Each capture, so that its address stays its own, and the probe's rows of it.
  std::unordered_map<const c10::TensorImpl*, std::pair<Tensor, Tensor>> rows_of_captures_;
  std::string obstacle_;
};

}  // namespace

Evaluation record(const Subject& subject, const Probe& probe) {
  if (compile::Interception::is_active()) throw Unsupported("it is called by a traced function");
  return Recorder(subject, probe).run();
}

}  // namespace odeon::odeint
